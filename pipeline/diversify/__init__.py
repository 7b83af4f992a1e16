"""From scored candidates to a list: the aggregator and every rule."""
