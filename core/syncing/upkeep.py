"""The background work of a running service: archiving, compaction, folding and rebuilding."""

import logging
import math
import threading
import time
from contextlib import suppress

from polyrec.core.errors import PolyrecError, StoreUnavailableError
from polyrec.core.home import LOG_LOCK, UPKEEP_LOCK, Home, HomeBusyError
from polyrec.core.log.manifest import read_manifest, sweep
from polyrec.core.log.writing import compact
from polyrec.core.store import Store
from polyrec.core.syncing.sync import commit_with, fold_if_due, is_behind, name_service_store, sync_locked

_LOOK_SECONDS = 0.5
_ARCHIVE_SECONDS = 1
_CHORES_SECONDS = 600

logger = logging.getLogger(__name__)


class Upkeep:
    """Every worker runs one. The first to take the home's lock does the work, until it stops or dies."""

    def __init__(self, home: Home, store: Store) -> None:
        self._home = home
        self._store = store
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="polyrec-upkeep", daemon=True)
        self._archive_due = self._chores_due = -math.inf
        self._has_stamped = False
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
            with suppress(HomeBusyError, OSError), self._home.lock(UPKEEP_LOCK, wait=False):
                name_service_store(self._home, self._store)
                while not self._stopping.is_set():
                    started = time.monotonic()
                    self._attempt()
                    # What fails slowly, such as filling a full store, must leave time for requests.
                    self._stopping.wait(max(_LOOK_SECONDS, time.monotonic() - started if self._failure else 0))
                self._archive_due = -math.inf
                self._attempt()
            self._stopping.wait(_LOOK_SECONDS)

    def _attempt(self) -> None:
        """No failure may end the thread, and one that lasts is logged once."""
        try:
            with suppress(HomeBusyError):
                self._sync()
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
                    if not self._has_stamped:  # from now on, no other store can pass for this one
                        commit_with(self._home, self._store, read_manifest(self._home.log_dir))
                        self._has_stamped = True
                    fold_if_due(self._home, self._store)
                    compact(self._home)
                finally:
                    sweep(self._home)
            self._archive_due = now + _ARCHIVE_SECONDS
        if now >= self._chores_due:
            self._store.backend.expire_users()
            self._chores_due = now + _CHORES_SECONDS
