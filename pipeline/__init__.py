"""One request, from user state to final list, a file per stage."""
