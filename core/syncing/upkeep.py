"""The background work of a running service: archiving, compaction, rebuilding and trends."""

import logging
import math
import threading
import time
from contextlib import suppress

from polyrec.core.errors import PolyrecError, StoreUnavailableError
from polyrec.core.home import Home, HomeBusyError
from polyrec.core.log.manifest import LOG_LOCK, read_manifest, sweep
from polyrec.core.log.writing import compact
from polyrec.core.store import Store
from polyrec.core.syncing.sync import is_behind, sync, sync_locked
from polyrec.core.trends import read_trends, trends_path, write_trends

__all__ = ["Upkeep", "read_trends", "sync", "trends_path"]

_LOOK_SECONDS = 0.5
_ARCHIVE_SECONDS = 1
_TRENDS_SECONDS = 30
_CHORES_SECONDS = 600

logger = logging.getLogger(__name__)


class Upkeep:
    """Every worker runs one. The first to take the home's lock does the work, until it stops or dies."""

    def __init__(self, home: Home, store: Store) -> None:
        self._home = home
        self._store = store
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="polyrec-upkeep", daemon=True)
        self._counted: tuple[str, int] | None = None  # the state of the log that the trends show
        self._archive_due = self._trends_due = self._chores_due = -math.inf
        self._lag = 0.0
        self._failure = ""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Archives what still waits, if it can. Otherwise that stays safe in the store."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(timeout=10)

    def archive_lag(self) -> float:
        """The age in seconds of the oldest write that is not in the log; the last known while the store is down."""
        with suppress(StoreUnavailableError):
            now = time.time_ns()
            self._lag = max([0, *(now - outbox[0].time_ns for outbox in self._store.backend.peek(1) if outbox)]) / 1e9
        return self._lag

    def _run(self) -> None:
        while not self._stopping.is_set():
            with suppress(HomeBusyError, OSError), self._home.lock("upkeep", wait=False):
                while not self._stopping.is_set():
                    self._attempt()
                    self._stopping.wait(_LOOK_SECONDS)
                self._archive_due = -math.inf
                self._attempt()
            self._stopping.wait(_LOOK_SECONDS)

    def _attempt(self) -> None:
        """No failure may end the thread, and one that lasts is logged once."""
        try:
            with suppress(HomeBusyError):
                self._sync()
            self._count_trends()
            self._failure = ""
        except Exception as error:
            if self._failure != (failure := type(error).__name__):
                logger.warning("Upkeep will retry: %s", error, exc_info=not isinstance(error, PolyrecError | OSError))
            self._failure = failure

    def _sync(self) -> None:
        now = time.monotonic()
        if now >= self._archive_due or is_behind(self._home, self._store):
            with self._home.lock(LOG_LOCK, wait=False):
                try:
                    sync_locked(self._home, self._store, background=True)
                    compact(self._home)
                finally:
                    sweep(self._home)
            self._archive_due = now + _ARCHIVE_SECONDS
        if now >= self._chores_due:
            self._store.backend.expire_users()
            self._counted = None  # trends fade even when nothing happens
            self._chores_due = now + _CHORES_SECONDS

    def _count_trends(self) -> None:
        manifest, started = read_manifest(self._home.log_dir), time.monotonic()
        if started < self._trends_due or self._counted == (manifest.stamp, manifest.last):
            return
        write_trends(self._home)
        self._counted = manifest.stamp, manifest.last
        # As often as a hundredth of the time allows, at least twice a minute, but never above a tenth of the time.
        cost = time.monotonic() - started
        self._trends_due = started + max(10 * cost, min(100 * cost, _TRENDS_SECONDS))
