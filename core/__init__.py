"""What several layers need: records, settings, the log, the store and the bundle format."""
