"""Impressions, traffic figures and experiments."""
