"""Runs the pipeline for many users at once, on every core, and writes a file: their lists, or an item's audience."""
