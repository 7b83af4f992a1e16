"""Turns users' exports into the staged tables that the log commits. `staging.stage` is the way in."""
