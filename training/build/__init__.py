"""A bundle's tables, the ranker's examples, and publishing."""
