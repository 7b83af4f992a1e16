"""From judged rows to the staged tables of events, items and users."""
