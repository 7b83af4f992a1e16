"""Moved to polyrec.core.report.page."""

from polyrec.core.report.page import render_report

__all__ = ["render_report"]
