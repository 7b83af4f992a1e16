"""Work that spans the log and the store: archiving, filling, erasure and backups."""
