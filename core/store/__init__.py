"""The store: what a request needs now, in SQLite or Redis. Everything in it can be rebuilt from the log."""

from polyrec.core.store.store import Store, open_store

__all__ = ["Store", "open_store"]
