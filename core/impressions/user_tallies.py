"""What each user in an experiment's variant (an arm) was shown and did.

A tally is a row of uint64. Tallies are stored in runs, since an SQL statement per user would cost more than all the
rest of recording a list, and in shards, so that memory does not grow with the whole number of users.
"""

import sqlite3
from collections.abc import Iterator

import numpy as np

USER, LISTS, CLICKED_LISTS, CLICKS, PURCHASES = range(5)
COLUMNS = 5
SHARDS = 16


def add_tallies(database: sqlite3.Connection, arm: str, tallies: np.ndarray) -> None:
    tallies = tallies[tallies[:, USER] != 0]
    shards = tallies[:, USER] % SHARDS
    for shard in np.unique(shards).tolist():
        run = tallies[shards == shard].tobytes()
        newest_first = "SELECT rowid, length(users) FROM tallies WHERE shard = ? AND arm = ? ORDER BY rowid DESC"
        # Joining runs of like size keeps them few, and rewrites a tally only a logarithmic number of times.
        for rowid, size in database.execute(newest_first, (shard, arm)).fetchall():
            if size > 2 * len(run):
                break
            run += database.execute("DELETE FROM tallies WHERE rowid = ? RETURNING users", (rowid,)).fetchone()[0]
        database.execute("INSERT INTO tallies VALUES (?, ?, ?)", (arm, shard, _summed(run).data))


def read_tallies(database: sqlite3.Connection, arm: str) -> Iterator[np.ndarray]:
    """One array per shard, with one row per user."""
    for shard in range(SHARDS):
        runs = database.execute("SELECT users FROM tallies WHERE shard = ? AND arm = ?", (shard, arm)).fetchall()
        if contents := b"".join(run for (run,) in runs):
            yield _summed(contents)


def remove_users(database: sqlite3.Connection, users: np.ndarray) -> None:
    for shard in np.unique(users % SHARDS).tolist():
        for (rowid,) in database.execute("SELECT rowid FROM tallies WHERE shard = ?", (shard,)).fetchall():
            tallies = _parsed(database.execute("SELECT users FROM tallies WHERE rowid = ?", (rowid,)).fetchone()[0])
            erased = np.isin(tallies[:, USER], users)
            if erased.any():
                database.execute("UPDATE tallies SET users = ? WHERE rowid = ?", (tallies[~erased].tobytes(), rowid))


def remove_arm(database: sqlite3.Connection, arm: str) -> None:
    database.execute("DELETE FROM tallies WHERE arm = ?", (arm,))


def _parsed(run: bytes) -> np.ndarray:
    return np.frombuffer(run, np.uint64).reshape(-1, COLUMNS)


def _summed(runs: bytes) -> np.ndarray:
    tallies = _parsed(runs)
    tallies = tallies.take(np.argsort(tallies[:, USER]), axis=0)
    users = tallies[:, USER]
    lasts = np.flatnonzero(np.append(users[1:] != users[:-1], True))
    sums = np.diff(tallies.cumsum(axis=0).take(lasts, axis=0), axis=0, prepend=np.zeros((1, COLUMNS), np.uint64))
    sums[:, USER] = users[lasts]
    return sums
