"""What people are doing now: one bounded state, updated by one function of an event."""
