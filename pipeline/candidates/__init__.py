"""The products that a list chooses from: a file for each source, eligibility, and the pool."""
