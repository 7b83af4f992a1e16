"""The log as arrays, its repeats and its splits."""
