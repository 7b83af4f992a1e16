"""Admission, parsing and errors."""
