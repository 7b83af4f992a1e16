"""Accuracy on public data, measured over HTTP: `frozen` for held-out users, `replay` for traffic as it arrives."""
