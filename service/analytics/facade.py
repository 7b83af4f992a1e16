"""A worker's side of analytics: two cheap calls for the request path, and threads that do the rest."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from polyrec.core.errors import PolyrecError, StoreUnavailableError
from polyrec.core.experiment_file import running_experiments, versions_of
from polyrec.core.home import LOG_LOCK, Home, HomeBusyError
from polyrec.core.impressions.migration import has_old_database
from polyrec.core.schema.analytics import Experiment
from polyrec.core.settings import Settings
from polyrec.core.store import Store
from polyrec.core.syncing.sync import sync_locked
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.service.analytics.assignment import Assigner, Assignment, assigners_by_placement
from polyrec.service.analytics.recording import Served, write_served
from polyrec.service.analytics.rollup import Rollup

__all__ = ["Analytics", "Assignment"]

log = logging.getLogger(__name__)

MAX_BUFFERED = 50_000  # reached only while the disk hangs
FLUSH_SECONDS = 0.5
ROLLUP_SECONDS = 4
STOP_SECONDS = 5
ATTRIBUTION_SHARE = 0.02  # of one core's time
MAX_ATTRIBUTION_PAUSE_SECONDS = 120


class Analytics:
    def __init__(self, home: Home, settings: Settings, store: Store, catalogue: Callable[[], Catalogue]) -> None:
        self.home = home
        self.settings = settings
        self.catalogue = catalogue  # of the live model
        self._store = store
        self._capacity = MAX_BUFFERED if settings.impressions else 0
        self._served: list[Served] = []
        self._assigners: dict[str | None, Assigner] = {}
        self._running: list[Experiment] = []
        self._rollup = Rollup(home, settings, self._new_item_keys)
        self._flushing = threading.Lock()
        self._loading = threading.Lock()
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=loop, daemon=True) for loop in (self._keep_flushing, self._keep_rolling_up)
        ]
        self._attribution_due = 0.0
        self._failing: set[str] = set()

    def start(self) -> None:
        self.load_experiments()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self.flush()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(STOP_SECONDS)

    def assign(self, user_id: str, placement: str) -> Assignment | None:
        assigners = self._assigners
        if not assigners or not user_id:
            return None
        assigner = assigners.get(placement) or assigners.get(None)
        return assigner.assign(user_id) if assigner else None

    def record(
        self,
        request_id: str,
        user_id: str,
        placement: str,
        model_version: str,
        strategy: str,
        degraded: bool,
        seconds: float,
        item_keys: bytes,
        assignment: Assignment | None,
    ) -> None:
        if len(self._served) < self._capacity:
            kind = (placement, model_version, strategy, degraded, assignment)
            self._served.append((time.time(), request_id, user_id, seconds, item_keys, kind))

    def model_versions(self) -> set[str]:
        return versions_of(self._running)

    def load_experiments(self) -> None:
        with self._loading, self._surviving("Reading experiments.json"):
            running = running_experiments(self.home)
            if running != self._running:
                self._running, self._assigners = running, assigners_by_placement(running)

    def flush(self) -> None:
        """Lists that cannot be written are dropped: the figures matter less than the memory that serves requests."""
        with self._flushing:
            served = self._served[:]
            del self._served[: len(served)]  # the event loop may have appended more
            if served:
                with self._surviving("Writing impressions"):
                    write_served(self.home, served)

    def refresh(self) -> None:
        """Brings the totals up to date for someone who is waiting, as far as that is quick."""
        self.flush()
        with suppress(HomeBusyError, StoreUnavailableError, OSError):
            self._rollup.count_batch(wait=has_old_database(self.home))

    def roll_up(self, attribute: bool = True) -> None:
        with self._surviving("Counting impressions"):
            self._catch_up(after_seconds=0)
        if attribute:
            started = time.thread_time()
            with self._surviving("Attributing events"):
                self._follow_log()
                self.settle()
            pause = min((time.thread_time() - started) / ATTRIBUTION_SHARE, MAX_ATTRIBUTION_PAUSE_SECONDS)
            self._attribution_due = time.monotonic() + pause
        with self._surviving("Shrinking impressions"):
            self._rollup.shrink(time.time())

    def settle(self) -> None:
        """Counts all that is known of each newly stopped experiment, and then fixes its results for good."""
        if not (stopped := self._rollup.stopped_and_open()):
            return
        last_stop = max(experiment.stopped_at.timestamp() for experiment in stopped if experiment.stopped_at)
        grace = 3 * FLUSH_SECONDS  # for every worker to learn of the stop, and to write its lists
        self.flush()
        if self._catch_up(after_seconds=min(last_stop + grace - time.time(), grace)):
            with suppress(HomeBusyError, StoreUnavailableError), self.home.lock(LOG_LOCK, wait=False):
                sync_locked(self.home, self._store, background=True)
            self._follow_log()
        if not self._stopping.is_set():
            self._rollup.finalize(stopped)

    def _follow_log(self) -> None:
        while self._rollup.follow_log(lambda: self._catch_up(after_seconds=2 * FLUSH_SECONDS)):
            continue

    def _new_item_keys(self) -> np.ndarray:
        catalogue = self.catalogue()
        rows, keys = catalogue.new_item_rows(), catalogue.arrays.item_keys
        return keys[rows[rows < len(keys)]]  # the event loop may be adding items

    def _catch_up(self, after_seconds: float) -> bool:
        self._stopping.wait(after_seconds)
        while not self._stopping.is_set():
            if not self._rollup.count_batch():
                return True
        return False

    def _keep_flushing(self) -> None:
        while not self._stopping.wait(FLUSH_SECONDS):
            self.flush()
            self.load_experiments()

    def _keep_rolling_up(self) -> None:
        """The first worker to take the lock does it for all, until it stops or dies."""
        while not self._stopping.wait(FLUSH_SECONDS):
            with suppress(HomeBusyError, OSError), self.home.lock("rollup", wait=False):
                while not self._stopping.wait(ROLLUP_SECONDS):
                    self.roll_up(attribute=time.monotonic() >= self._attribution_due)

    @contextmanager
    def _surviving(self, chore: str) -> Iterator[None]:
        """Nothing here may stop the lists. A failure is logged once, and so is its end."""
        try:
            yield
        except Exception as error:
            if chore not in self._failing:
                foreseen = isinstance(error, OSError | PolyrecError)
                log.warning("%s failed. %s", chore, error if foreseen else "", exc_info=not foreseen)
            self._failing.add(chore)
        else:
            if chore in self._failing:
                log.info("%s works again", chore)
            self._failing.discard(chore)
