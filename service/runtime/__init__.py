"""A serving process: its models, its batching and its metrics."""
