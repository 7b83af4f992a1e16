"""Tables with a row for each of millions of users or items, stored in SQLite as runs of packed rows.

An SQL statement per row would cost more than all the rest of recording a list. Rows are sharded by their `key`, a
hash, so that a reader's memory need not grow with their whole number.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

_SHARD = "FROM runs WHERE name = ? AND shard = ? AND subject = ?"


@dataclass(frozen=True)
class RunTable:
    """Each `subject`, such as a variant, has rows of its own."""

    name: str
    dtype: np.dtype
    shards: int
    folds: Mapping[str, np.ufunc] | None = None  # how rows of one key become one, by field; None keeps them apart

    def rows(self, key: np.ndarray, **fields: np.ndarray | float) -> np.ndarray:
        """Fields that are not given are 0."""
        rows = np.zeros(len(key), self.dtype)
        for name, values in {"key": key, **fields}.items():
            rows[name] = values
        return rows

    def add(self, database: sqlite3.Connection, subject: str, rows: np.ndarray) -> None:
        rows = rows[rows["key"] != 0]
        shards = rows["key"] % self.shards
        for shard in np.unique(shards).tolist():
            place, run = (self.name, shard, subject), rows[shards == shard].tobytes()
            newest_first = database.execute(f"SELECT rowid, length(packed) {_SHARD} ORDER BY rowid DESC", place)
            # Joining runs of like size keeps them few, and rewrites a row only a logarithmic number of times.
            for rowid, size in newest_first.fetchall():
                if size > 2 * len(run):
                    break
                run += database.execute("DELETE FROM runs WHERE rowid = ? RETURNING packed", (rowid,)).fetchone()[0]
            database.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", (*place, self.joined([run]).tobytes()))

    def read(self, database: sqlite3.Connection, subject: str, shard: int = 0) -> np.ndarray:
        runs = database.execute(f"SELECT packed {_SHARD}", (self.name, shard, subject)).fetchall()
        return self.joined(run for (run,) in runs)

    def joined(self, parts: Iterable[bytes | np.ndarray]) -> np.ndarray:
        """With `folds`, the result has one row for each key, in order."""
        rows = np.frombuffer(b"".join(map(bytes, parts)), self.dtype)
        if self.folds is None or not len(rows):
            return rows
        rows = rows.take(np.argsort(rows["key"]))
        firsts = np.flatnonzero(np.append(True, rows["key"][1:] != rows["key"][:-1]))
        folded = rows.take(firsts)
        for name, fold in self.folds.items() if len(firsts) < len(rows) else ():
            folded[name] = fold.reduceat(rows[name], firsts)
        return folded

    def remove_keys(self, database: sqlite3.Connection, keys: np.ndarray) -> None:
        for shard in np.unique(keys % self.shards).tolist():
            runs = database.execute("SELECT rowid FROM runs WHERE name = ? AND shard = ?", (self.name, shard))
            for (rowid,) in runs.fetchall():
                (run,) = database.execute("SELECT packed FROM runs WHERE rowid = ?", (rowid,)).fetchone()
                rows = np.frombuffer(run, self.dtype)
                if (removed := np.isin(rows["key"], keys)).any():
                    database.execute("UPDATE runs SET packed = ? WHERE rowid = ?", (rows[~removed].tobytes(), rowid))

    def remove_subject(self, database: sqlite3.Connection, subject: str) -> None:
        database.execute("DELETE FROM runs WHERE name = ? AND subject = ?", (self.name, subject))


def places_in(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The index of each key, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    sorted_keys = np.ascontiguousarray(sorted_keys)
    places = np.searchsorted(sorted_keys, keys).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[places] == keys, places, -1)


def looked_up(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The row of each key in folded rows, or one of zeros."""
    return np.frombuffer(bytes(rows) + bytes(rows.itemsize), rows.dtype).take(places_in(rows["key"], keys))
