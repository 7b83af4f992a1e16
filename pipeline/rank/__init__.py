"""The ranker and its features."""
