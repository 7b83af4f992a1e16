"""The SQLite file that the roll-up of impressions writes, always under the impressions' lock.

It keeps SQLite's rollback journal, because a write-ahead log does not work in a folder that several machines share.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home

_TABLES = """
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value INTEGER);
CREATE TABLE IF NOT EXISTS counted_files (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS clicked_lists (time INTEGER, request INTEGER, PRIMARY KEY (time, request)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS totals (
    unit INTEGER, dimension TEXT, start INTEGER, value BLOB, counts BLOB, items BLOB,
    PRIMARY KEY (unit, dimension, start, value)
);
CREATE TABLE IF NOT EXISTS tallies (arm TEXT, shard INTEGER, users BLOB);
CREATE INDEX IF NOT EXISTS tallies_by_shard ON tallies (shard, arm);
CREATE TABLE IF NOT EXISTS final_moments (arm TEXT PRIMARY KEY, moments BLOB);
PRAGMA user_version = 1;
COMMIT;
"""


def database_path(home: Home) -> Path:
    return home.impressions_dir / "totals.sqlite"


@contextmanager
def transaction(home: Home) -> Iterator[sqlite3.Connection]:
    """Sees one state of the database, and commits if the block ends without an error."""
    try:
        with closing(sqlite3.connect(database_path(home), timeout=30, isolation_level=None)) as database:
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                database.executescript(_TABLES)
            # Erased tallies must not linger in free pages. With no spilling, readers wait only for a commit.
            database.executescript("PRAGMA secure_delete = ON; PRAGMA cache_spill = OFF; BEGIN")
            yield database
            database.commit()
    except sqlite3.DatabaseError as error:
        raise StoreUnavailableError(
            f"impressions/totals.sqlite in the home cannot be used ({error}). Check the disk and retry. "
            "If the file is damaged, restore a backup, or remove it to start the figures afresh."
        ) from error


def read_mark(database: sqlite3.Connection, name: str, default: int = 0) -> int:
    row = database.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
    return row[0] if row else default


def write_mark(database: sqlite3.Connection, name: str, value: int) -> None:
    database.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", (name, value))
