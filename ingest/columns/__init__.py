"""What each column of a source is for."""
