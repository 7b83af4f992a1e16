"""The store in one SQLite file in the home."""

import sqlite3
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import closing

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home
from polyrec.core.store.backend import FORMAT, PARTITIONS, Change, Entry, NotBuiltError, partition_of
from polyrec.core.store.sqlite_file import SqliteFile, read_ahead, sqlite_path

__all__ = ["SqliteBackend", "read_ahead", "sqlite_path"]

# Users are spread over many tables so that an erasure has only a small one to rewrite.
_USERS = [f"users_{partition}" for partition in range(PARTITIONS)]
_SCHEMA = [
    "CREATE TABLE state (ready INTEGER, revision INTEGER, progress BLOB)",
    "INSERT INTO state VALUES (NULL, 0, NULL)",
    "CREATE TABLE items (revision INTEGER PRIMARY KEY, key INTEGER UNIQUE, record BLOB)",
    "CREATE TABLE outbox (receipt INTEGER PRIMARY KEY, time_ns INTEGER, rows BLOB)",
    *(f"CREATE TABLE {table} (key INTEGER PRIMARY KEY, written INTEGER, value BLOB)" for table in _USERS),
    f"PRAGMA user_version = {FORMAT}",
]
_READ = [f"SELECT ready, revision, (SELECT value FROM {table} WHERE key = ?) FROM state" for table in _USERS]
_GET = [f"SELECT value FROM {table} WHERE key = ?" for table in _USERS]
_SET = [f"REPLACE INTO {table} VALUES (?, ?, ?)" for table in _USERS]


def _row_id(key: bytes) -> int:
    return int.from_bytes(key[-8:], "little", signed=True)


class SqliteBackend:
    address = "SQLite"

    def __init__(self, home: Home, ttl_seconds: float = 0) -> None:
        self._file = SqliteFile(home, _SCHEMA)
        self._ttl_seconds = ttl_seconds

    def read(self, user_keys: Sequence[bytes]) -> tuple[Sequence[bytes | None], int]:
        with self._file.reading() as db:
            if len(user_keys) == 1:
                ready, revision, value = db.execute(
                    _READ[partition_of(user_keys[0])], (_row_id(user_keys[0]),)
                ).fetchone()
                if not ready:
                    raise NotBuiltError
                return [value], revision
            db.execute("BEGIN")
            revision = _revision(db)
            return [_user(db, key) for key in user_keys], revision

    def update_users(self, keys: Collection[bytes], change: Change, filling: bool = False) -> int:
        with self._file.transaction() as db:
            _revision(db, filling)
            rows: list[bytes] = []
            now = int(time.time())
            for key in keys:
                value, logged = change(key, _user(db, key))
                rows += logged
                if value:
                    db.execute(_SET[partition_of(key)], (_row_id(key), now, value))
                elif value is not None:
                    db.execute(f"DELETE FROM {_USERS[partition_of(key)]} WHERE key = ?", (_row_id(key),))
            return _enqueue(db, rows)

    def update_items(self, keys: Collection[bytes], change: Change, filling: bool = False) -> int:
        with self._file.transaction() as db:
            first = max(_revision(db, filling) + 1, time.time_ns() // 1000)
            rows: list[bytes] = []
            records: list[tuple[int, int, bytes]] = []
            for key, old in zip(keys, _items(db, keys), strict=True):
                record, logged = change(key, old or b"")
                rows += logged
                if record:
                    records.append((first + len(records), _row_id(key), record))
            if records:
                db.executemany("REPLACE INTO items VALUES (?, ?, ?)", records)
                db.execute("UPDATE state SET revision = ?", (records[-1][0],))
            return _enqueue(db, rows)

    def items(self, keys: Sequence[bytes]) -> Sequence[bytes | None]:
        with self._file.reading() as db:
            db.execute("BEGIN")
            _revision(db)
            return _items(db, keys)

    def items_since(self, revision: int, limit: int) -> tuple[list[bytes], int]:
        with self._file.reading() as db:
            db.execute("BEGIN")
            _revision(db)
            records = []
            query = "SELECT revision, record FROM items WHERE revision > ? ORDER BY revision LIMIT ?"
            for reached, record in db.execute(query, (revision, limit)):
                records.append(record)
                revision = reached
            return records, revision

    def peek(self, limit: int, enough_bytes: int = sys.maxsize) -> list[list[Entry]]:
        entries = []
        with (
            self._file.reading() as db,
            closing(db.execute("SELECT * FROM outbox ORDER BY receipt LIMIT ?", (limit,))) as rows,
        ):
            for entry in map(Entry._make, rows):
                entries.append(entry)
                if (enough_bytes := enough_bytes - len(entry.rows)) <= 0:
                    break
        return [entries]

    def acknowledge(self, archived: Sequence[Sequence[Entry]]) -> None:
        with self._file.transaction() as db:
            db.execute("DELETE FROM outbox WHERE receipt <= ?", (archived[0][-1].receipt,))

    def checkpoint(self) -> bytes | None:
        with self._file.reading() as db:
            return db.execute("SELECT iif(ready, progress, NULL) FROM state").fetchone()[0]

    def save_checkpoint(self, checkpoint: bytes) -> None:
        with self._file.transaction() as db:
            db.execute("UPDATE state SET progress = ?", (checkpoint,))

    def suspend(self) -> None:
        with self._file.transaction() as db:
            db.execute("UPDATE state SET ready = 0")

    def clear(self) -> None:
        with self._file.transaction() as db:
            for table in ("items", "outbox", *_USERS):
                db.execute(f"DELETE FROM {table}")
        self.scrub(())

    def resume(self) -> None:
        with self._file.transaction() as db:
            db.execute("UPDATE state SET ready = 1")

    def refuse_unsafe(self) -> None:
        """SQLite drops nothing by itself."""

    def scrub(self, user_keys: Collection[bytes]) -> None:
        # secure_delete zeroes what is deleted, but not the copies that moving a row between pages leaves behind.
        with self._file.transaction() as db:
            for table in {"outbox", *(_USERS[partition_of(key)] for key in user_keys)}:
                kept = db.execute(f"SELECT * FROM {table}").fetchall()
                db.execute(f"DELETE FROM {table}")
                db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", kept)
        with self._file.alone() as db:
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreUnavailableError(f"A long read keeps {self._file.path} from being cleaned. Retry shortly.")

    def expire_users(self) -> None:
        for table in _USERS if self._ttl_seconds else ():
            with self._file.transaction() as db:
                db.execute(f"DELETE FROM {table} WHERE written < ?", (time.time() - self._ttl_seconds,))

    def close(self) -> None:
        self._file.close()


def _revision(db: sqlite3.Connection, filling: bool = False) -> int:
    """Also checks that the store is ready."""
    ready, revision = db.execute("SELECT ready, revision FROM state").fetchone()
    if not ready and not filling:
        raise NotBuiltError
    return revision


def _user(db: sqlite3.Connection, key: bytes) -> bytes:
    row = db.execute(_GET[partition_of(key)], (_row_id(key),)).fetchone()
    return row[0] if row else b""


def _items(db: sqlite3.Connection, keys: Collection[bytes]) -> list[bytes | None]:
    row_ids = [_row_id(key) for key in keys]
    query = "SELECT key, record FROM items WHERE key IN (SELECT value FROM json_each(?))"
    found = dict(db.execute(query, (str(row_ids),)))
    return [found.get(row_id) for row_id in row_ids]


def _enqueue(db: sqlite3.Connection, rows: list[bytes]) -> int:
    if rows:
        db.execute("INSERT INTO outbox VALUES (NULL, ?, ?)", (time.time_ns(), b",".join(rows)))
    return len(rows)
