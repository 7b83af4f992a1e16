"""Breaks a running service in many ways, and checks the promises of docs/operations.md."""
