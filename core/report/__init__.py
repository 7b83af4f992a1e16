"""A model's report, drawn once for its bundle, the API and the console."""
