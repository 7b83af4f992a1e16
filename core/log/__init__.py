"""The log: every change to a home, in order, as Parquet. Training reads it and the store is rebuilt from it."""

from polyrec.core.log.manifest import last_position
from polyrec.core.log.reading import open_log

__all__ = ["last_position", "open_log"]
