"""A self-hosted, two-stage, multi-interest recommendation service."""
