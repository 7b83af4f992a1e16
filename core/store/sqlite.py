"""The store in one SQLite file in the home."""

import fcntl
import sqlite3
import sys
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home, newer_format
from polyrec.core.store.backend import FORMAT, PARTITIONS, Change, Entry, NotBuiltError, partition_of

_WAIT_SECONDS = 5
_READ_AHEAD_MEGABYTES = 1024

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


def sqlite_path(home: Home) -> Path:
    return home.path / "store.sqlite"


def read_ahead(home: Home) -> None:
    """Brings the store's file into the page cache, so that a user's first request does not wait for the disk.

    Call it before this process opens the store: closing the file would drop SQLite's locks on it.
    """
    with suppress(FileNotFoundError), sqlite_path(home).open("rb", buffering=0) as file:
        for _ in range(_READ_AHEAD_MEGABYTES):
            if not file.read(2**20):
                break


def _row_id(key: bytes) -> int:
    return int.from_bytes(key[-8:], "little", signed=True)


class SqliteBackend:
    address = "SQLite"

    def __init__(self, home: Home, ttl_seconds: float = 0) -> None:
        self._path = sqlite_path(home)
        self._ttl_seconds = ttl_seconds
        self._idle: deque[sqlite3.Connection] = deque()
        self._writer: sqlite3.Connection | None = None
        self._threads = threading.Lock()
        self._lock_path = home.locks_dir / "store"
        self._lock_file: BinaryIO | None = None

    def read(self, user_keys: Sequence[bytes]) -> tuple[Sequence[bytes | None], int]:
        with self._reading() as db:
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
        with self._transaction() as db:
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
        with self._transaction() as db:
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
        with self._reading() as db:
            db.execute("BEGIN")
            _revision(db)
            return _items(db, keys)

    def items_since(self, revision: int, limit: int) -> tuple[list[bytes], int]:
        with self._reading() as db:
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
            self._reading() as db,
            closing(db.execute("SELECT * FROM outbox ORDER BY receipt LIMIT ?", (limit,))) as rows,
        ):
            for entry in map(Entry._make, rows):
                entries.append(entry)
                if (enough_bytes := enough_bytes - len(entry.rows)) <= 0:
                    break
        return [entries]

    def acknowledge(self, archived: Sequence[Sequence[Entry]]) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM outbox WHERE receipt <= ?", (archived[0][-1].receipt,))

    def checkpoint(self) -> bytes | None:
        with self._reading() as db:
            return db.execute("SELECT iif(ready, progress, NULL) FROM state").fetchone()[0]

    def save_checkpoint(self, checkpoint: bytes) -> None:
        with self._transaction() as db:
            db.execute("UPDATE state SET progress = ?", (checkpoint,))

    def suspend(self) -> None:
        with self._transaction() as db:
            db.execute("UPDATE state SET ready = 0")

    def clear(self) -> None:
        with self._transaction() as db:
            for table in ("items", "outbox", *_USERS):
                db.execute(f"DELETE FROM {table}")
        self.scrub(())

    def resume(self) -> None:
        with self._transaction() as db:
            db.execute("UPDATE state SET ready = 1")

    def refuse_unsafe(self) -> None:
        """SQLite drops nothing by itself."""

    def scrub(self, user_keys: Collection[bytes]) -> None:
        # secure_delete zeroes what is deleted, but not the copies that moving a row between pages leaves behind.
        with self._transaction() as db:
            for table in {"outbox", *(_USERS[partition_of(key)] for key in user_keys)}:
                kept = db.execute(f"SELECT * FROM {table}").fetchall()
                db.execute(f"DELETE FROM {table}")
                db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", kept)
        with self._alone() as db:
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreUnavailableError(f"A long read keeps {self._path} from being cleaned. Retry shortly.")

    def expire_users(self) -> None:
        for table in _USERS if self._ttl_seconds else ():
            with self._transaction() as db:
                db.execute(f"DELETE FROM {table} WHERE written < ?", (time.time() - self._ttl_seconds,))

    def close(self) -> None:
        with self._threads:
            connections, self._writer = [*self._idle, self._writer], None
            self._idle.clear()
            if self._lock_file:
                self._lock_file.close()
                self._lock_file = None
        for db in filter(None, connections):
            db.close()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(
            self._path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=4 * PARTITIONS
        )
        db.execute(f"PRAGMA mmap_size = {_READ_AHEAD_MEGABYTES * 2**20}")  # a read then needs no system call per page
        if (found := _format(db)) > FORMAT:
            db.close()
            raise StoreUnavailableError(newer_format(str(self._path), found, FORMAT))
        return db

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                if not _format(db := self._connect()):
                    with self._alone():
                        pass
            try:
                yield db
            finally:
                db.rollback()
                self._idle.append(db)
        except sqlite3.DatabaseError as error:
            raise self._unavailable(error) from error

    @contextmanager
    def _alone(self) -> Iterator[sqlite3.Connection]:
        """The one writer. Before 3.51.3, SQLite can corrupt a file if a checkpoint and a write overlap."""
        if not self._threads.acquire(timeout=_WAIT_SECONDS):
            raise self._unavailable("it is busy")
        try:
            with self._among_processes():
                self._writer = self._writer or _as_writer(self._connect())
                yield self._writer
        except (sqlite3.DatabaseError, OSError) as error:
            raise self._unavailable(error) from error
        finally:
            self._threads.release()

    @contextmanager
    def _among_processes(self) -> Iterator[None]:
        """On a file that stays open, since a FileLock costs more than the write itself."""
        if self._lock_file is None:
            self._lock_path.parent.mkdir(exist_ok=True)
            self._lock_file = self._lock_path.open("ab")
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise self._unavailable("it is busy")
            time.sleep(0.001)
        try:
            yield
        finally:
            fcntl.flock(self._lock_file, fcntl.LOCK_UN)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._alone() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _unavailable(self, cause: object) -> StoreUnavailableError:
        return StoreUnavailableError(
            f"The store {self._path.name} is unavailable ({cause}). Retry, and check the home's disk for space. "
            "A damaged file can be deleted while polyrec is stopped: it is rebuilt from the log."
        )


def _format(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _as_writer(db: sqlite3.Connection) -> sqlite3.Connection:
    db.executescript("""
        PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
        PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432; PRAGMA cache_size = -16000""")
    if not _format(db):
        db.executescript(f"BEGIN; {'; '.join(_SCHEMA)}; COMMIT")
    return db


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
