"""Brings impressions of format 1 to format 2. Each step is complete or undone, so a kill loses nothing.

Format 2 keys the users' hashes, has more counters, and knows when each user entered an experiment.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import numpy as np
import orjson

from polyrec.core.home import Home
from polyrec.core.impressions.database import (
    CREDITED_POSITION,
    LOG_POSITION,
    connection,
    create_tables,
    database_path,
    format_of,
    read_mark,
    write_mark,
)
from polyrec.core.impressions.experiment_users import SHARDS, TALLIES
from polyrec.core.impressions.files import (
    INCOMING,
    KEPT,
    LOCK,
    SUFFIX,
    arms_of,
    list_files,
    read_lists,
    with_column,
    write_file,
)
from polyrec.core.impressions.keys import keyed
from polyrec.core.impressions.runs import looked_up
from polyrec.core.impressions.tombstones import add_tombstones, read_tombstones

_OLD_TOMBSTONES = "erased"
_OLD_COUNTERS, _ADDED_COUNTERS = 8, 5
_OLD_TALLY = ("lists", "clicked_lists", "clicks", "credited_purchases")
_OLD_FIGURES = ("click_through", "clicks_per_user", "credited_conversion")


@contextmanager
def locked(home: Home, wait: bool = True) -> Iterator[None]:
    """Holds the impressions' lock, with everything in the present format."""
    with home.lock(LOCK, wait):
        migrate(home)
        yield


def has_old_database(home: Home) -> bool:
    if not database_path(home).exists():
        return False
    with connection(home) as database:
        return format_of(database) == 1


def migrate(home: Home) -> None:
    """The caller holds the lock."""
    migrate_files(home)
    if has_old_database(home):
        with connection(home) as database:
            database.execute("BEGIN IMMEDIATE")
            create_tables(database)
            database.execute("UPDATE counted_files SET name = replace(name, '.arrow', ?)", (SUFFIX,))
            database.create_function("widened", 1, _widened_counts)
            database.execute("UPDATE totals SET counts = widened(counts)")
            database.create_function("named", 1, _named_moments)
            database.execute("UPDATE final_moments SET moments = named(moments)")
            _migrate_tallies(home, database)
            database.commit()


def migrate_files(home: Home) -> None:
    folder = home.impressions_dir
    if (folder / _OLD_TOMBSTONES).exists():
        tombstones = read_tombstones(folder, _OLD_TOMBSTONES).copy()
        tombstones["user"] = keyed(home, tombstones["user"])
        add_tombstones(folder, tombstones)
        (folder / _OLD_TOMBSTONES).unlink()
    for path in [path for name in (INCOMING, KEPT) for path in (folder / name).glob("*.arrow")]:
        if not path.name.endswith(SUFFIX):
            if len(lists := read_lists(path)):
                write_file(path.with_suffix(SUFFIX), with_column(lists, "user", keyed(home, lists["user"].to_numpy())))
            path.unlink()


def _widened_counts(counts: bytes) -> bytes:
    return np.insert(np.frombuffer(counts, np.int64), _OLD_COUNTERS, [0] * _ADDED_COUNTERS).astype(float).tobytes()


def _named_moments(moments: bytes) -> bytes:
    users, lists, totals, squares = orjson.loads(moments)
    sums = {name: (users, total, square) for name, total, square in zip(_OLD_FIGURES, totals, squares, strict=True)}
    return orjson.dumps({"users": users, "lists": lists, "sums": sums})


def _migrate_tallies(home: Home, database: sqlite3.Connection) -> None:
    """A user entered with their first list. If some of their lists are no longer kept, with the experiment's start."""
    arms = [arm for (arm,) in database.execute("SELECT DISTINCT arm FROM tallies").fetchall()]
    kept = _tallies_of_kept_lists(home) if arms else {}
    for arm in arms:
        started = int(datetime.fromisoformat(arm.partition(" ")[0]).timestamp() * 1000)
        for shard in range(SHARDS):
            runs = database.execute("SELECT users FROM tallies WHERE shard = ? AND arm = ?", (shard, arm)).fetchall()
            users, *counts = np.frombuffer(b"".join(run for (run,) in runs), np.uint64).reshape(-1, 5).T
            tallies = TALLIES.joined([TALLIES.rows(keyed(home, users), **dict(zip(_OLD_TALLY, counts, strict=True)))])
            if len(tallies):
                seen = looked_up(kept.get(arm, tallies[:0]), tallies["key"])
                tallies["entered"] = np.where(seen["lists"] >= tallies["lists"].clip(1), seen["entered"], started)
                TALLIES.add(database, arm, tallies)
    database.execute("DROP TABLE tallies")
    if arms:  # their users' purchases and merges are still to be read
        write_mark(database, CREDITED_POSITION, read_mark(database, LOG_POSITION))
        write_mark(database, LOG_POSITION, 0)


def _tallies_of_kept_lists(home: Home) -> dict[str, np.ndarray]:
    parts = defaultdict(list)
    for file in list_files(home, KEPT):
        if len(lists := read_lists(file.path)):
            showings = TALLIES.rows(lists["user"].to_numpy(), entered=lists["time"].to_numpy(), lists=1)
            for arm, rows in arms_of(lists):
                parts[arm].append(TALLIES.joined([showings[rows]]))
    return {arm: TALLIES.joined(tallies) for arm, tallies in parts.items()}
