"""What the text in a column means: ids, numbers, times, yes and no."""
