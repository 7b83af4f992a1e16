"""What is kept about single users while an experiment runs. Every `key` is a user's, and times are milliseconds."""

import sqlite3

import numpy as np

from polyrec.core.impressions.runs import RunTable

SHARDS = 16
_COUNTS = ("lists", "clicked_lists", "clicks", "credited_purchases")

# For each arm: what a user was shown in it, what that led to, and the time of their first list.
TALLIES = RunTable(
    "tallies",
    np.dtype([("key", "<u8"), ("entered", "<i8"), *((name, "<u4") for name in _COUNTS)]),
    SHARDS,
    {"entered": np.minimum} | dict.fromkeys(_COUNTS, np.add),
)
# For each experiment: everybody's purchases since its start. A later merge may show whose they were.
PURCHASES = RunTable("purchases", np.dtype([("key", "<u8"), ("time", "<i8"), ("value", "<f8")]), SHARDS)
# For each experiment: the visitors who became users, with the merge's position in the log.
MERGES = RunTable("merges", np.dtype([("key", "<u8"), ("target", "<u8"), ("position", "<i8")]), shards=1)


def remove_users(database: sqlite3.Connection, users: np.ndarray) -> None:
    for table in (TALLIES, PURCHASES, MERGES):
        table.remove_keys(database, users)
