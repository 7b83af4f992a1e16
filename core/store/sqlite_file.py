"""The connections to the store's SQLite file: any number that read, and one at a time that writes."""

import fcntl
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home, newer_format
from polyrec.core.store.backend import FORMAT, PARTITIONS

_WAIT_SECONDS = 5
_READ_AHEAD_MEGABYTES = 1024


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


class SqliteFile:
    def __init__(self, home: Home, schema: Sequence[str]) -> None:
        self.path = sqlite_path(home)
        self._schema = schema
        self._idle: deque[sqlite3.Connection] = deque()
        self._writer: sqlite3.Connection | None = None
        self._threads = threading.Lock()
        self._lock_path = home.locks_dir / "store"
        self._lock_file: BinaryIO | None = None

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
            self.path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=4 * PARTITIONS
        )
        db.execute(f"PRAGMA mmap_size = {_READ_AHEAD_MEGABYTES * 2**20}")  # a read then needs no system call per page
        if (found := _format(db)) > FORMAT:
            db.close()
            raise StoreUnavailableError(newer_format(str(self.path), found, FORMAT))
        return db

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                if not _format(db := self._connect()):
                    with self.alone():
                        pass
            try:
                yield db
            finally:
                db.rollback()
                self._idle.append(db)
        except sqlite3.DatabaseError as error:
            raise self._unavailable(error) from error

    @contextmanager
    def alone(self) -> Iterator[sqlite3.Connection]:
        """The one writer. Before 3.51.3, SQLite can corrupt a file if a checkpoint and a write overlap."""
        if not self._threads.acquire(timeout=_WAIT_SECONDS):
            raise self._unavailable("it is busy")
        try:
            with self._among_processes():
                self._writer = self._writer or _as_writer(self._connect(), self._schema)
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
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.alone() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _unavailable(self, cause: object) -> StoreUnavailableError:
        return StoreUnavailableError(
            f"The store {self.path.name} is unavailable ({cause}). Retry, and check the home's disk for space. "
            "A damaged file can be deleted while polyrec is stopped: it is rebuilt from the log."
        )


def _format(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _as_writer(db: sqlite3.Connection, schema: Sequence[str]) -> sqlite3.Connection:
    db.executescript("""
        PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
        PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432; PRAGMA cache_size = -16000""")
    if not _format(db):
        db.executescript(f"BEGIN; {'; '.join(schema)}; COMMIT")
    return db
