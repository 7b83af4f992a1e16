"""An opened model, kept level with the store."""
