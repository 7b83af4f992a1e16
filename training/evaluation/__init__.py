"""Held-out cases, metrics, the gate and the report."""
