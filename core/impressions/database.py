"""The SQLite file that the roll-up of impressions writes, always under the impressions' lock.

It keeps SQLite's rollback journal, because a write-ahead log does not work in a folder that several machines share.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home, newer_format

FORMAT = 2
LOG_POSITION = "log position"  # the mark up to which the log has been read
CREDITED_POSITION = "credited position"  # up to this mark, events that are read again have had their credit

_NAME = "impressions/totals.sqlite in the home"
_TABLES = """
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value INTEGER);
CREATE TABLE IF NOT EXISTS counted_files (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS clicked_lists (time INTEGER, request INTEGER, PRIMARY KEY (time, request)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS totals (
    unit INTEGER, dimension TEXT, start INTEGER, value BLOB, counts BLOB, items BLOB,
    PRIMARY KEY (unit, dimension, start, value)
);
CREATE TABLE IF NOT EXISTS runs (name TEXT, shard INTEGER, subject TEXT, packed BLOB);
CREATE INDEX IF NOT EXISTS runs_by_shard ON runs (name, shard, subject);
CREATE TABLE IF NOT EXISTS arm_lists (arm TEXT, trait TEXT, value TEXT, lists INTEGER, PRIMARY KEY (arm, trait, value));
CREATE TABLE IF NOT EXISTS final_moments (arm TEXT PRIMARY KEY, moments BLOB)
"""


def database_path(home: Home) -> Path:
    return home.impressions_dir / "totals.sqlite"


@contextmanager
def transaction(home: Home) -> Iterator[sqlite3.Connection]:
    """Sees one state of the database, and commits if the block ends without an error."""
    with connection(home) as database:
        if not (found := format_of(database)):
            database.executescript("PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE")
            create_tables(database)
            database.commit()
        elif found > FORMAT:
            raise StoreUnavailableError(newer_format(_NAME, found, FORMAT))
        elif found < FORMAT:
            raise StoreUnavailableError(f"{_NAME} is being brought to this release's format. Retry in a moment.")
        database.execute("BEGIN")
        yield database
        database.commit()


@contextmanager
def connection(home: Home) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(database_path(home), timeout=30, isolation_level=None)) as database:
            # Erased users must not linger in free pages. With no spilling, readers wait only for a commit.
            database.executescript("PRAGMA secure_delete = ON; PRAGMA cache_spill = OFF")
            yield database
    except sqlite3.DatabaseError as error:
        raise StoreUnavailableError(
            f"{_NAME} cannot be used ({error}). Check the disk and retry. "
            "If the file is damaged, restore a backup, or remove it to start the figures afresh."
        ) from error


def format_of(database: sqlite3.Connection) -> int:
    """0 for a new file."""
    return database.execute("PRAGMA user_version").fetchone()[0]


def create_tables(database: sqlite3.Connection) -> None:
    for statement in (*_TABLES.split(";"), f"PRAGMA user_version = {FORMAT}"):
        database.execute(statement)


def read_mark(database: sqlite3.Connection, name: str) -> int:
    row = database.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
    return row[0] if row else 0


def write_mark(database: sqlite3.Connection, name: str, value: int) -> None:
    database.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", (name, value))
