"""The reply, its reasons, and explanations."""
