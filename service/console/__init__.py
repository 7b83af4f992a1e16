"""The console's static pages."""
