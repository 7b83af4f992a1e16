"""Reading users' exports into the log."""
