"""What a request needs now, in SQLite or Redis."""
