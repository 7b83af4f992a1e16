"""Everything that one serving process holds, and the chores that keep it current."""

import asyncio
import logging
import multiprocessing
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from polyrec.core.home import Home
from polyrec.core.placements import Placements
from polyrec.core.placements_file import read_placements
from polyrec.core.records import UserState
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.core.syncing.upkeep import Upkeep
from polyrec.service.analytics.facade import Analytics
from polyrec.service.runtime.batching import NOBODY, MicroBatcher
from polyrec.service.runtime.event_writer import EventWriter
from polyrec.service.runtime.limits import BoundedExecutor, Slots
from polyrec.service.runtime.loaded_models import LoadedModels
from polyrec.service.runtime.metrics import Metrics
from polyrec.service.runtime.rate_limit import RateLimit
from polyrec.service.runtime.served_model import ServedModel

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
PAUSE_AFTER_FAILURE_SECONDS = 5


class Worker:
    def __init__(self, home: Home, settings: Settings, shared_folder: Path) -> None:
        """`shared_folder` is a temporary one, in which the workers of a server keep their common counts."""
        self.home = home
        self.settings = settings
        self.registry = Registry(home)
        self.store = open_store(home, settings)
        self.analytics = Analytics(home, settings, self.store, lambda: self.models.loaded.live.catalogue)
        self.upkeep = Upkeep(home, self.store)
        self.metrics = Metrics(shared_folder)
        self.batcher = MicroBatcher(self.store, self.metrics)
        self.public_rate = RateLimit(shared_folder, settings.public_events_per_minute)
        self._saved_placements = read_placements(home)
        self._reading_placements = asyncio.Lock()
        self.placements = Placements(self._saved_placements)
        self.models = LoadedModels(home, self.store, self.analytics.model_versions, settings.impressions)
        self.parses = BoundedExecutor("parse", threads=1, limit=256)
        self.reads = BoundedExecutor("read", threads=2, limit=256)
        self.writes = BoundedExecutor("write", threads=4, limit=256)
        self.event_writer = EventWriter(self.store, self.writes)
        self.erasures = BoundedExecutor("erase", threads=1, limit=64)
        self.batches = Slots(32)
        self.batch_turn = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.upkeep.start()
        self.analytics.start()
        await self.models.refresh()
        chores = self.follow_placements, self.models.refresh, self._follow_changes, _stop_if_orphaned
        tasks = [asyncio.create_task(_repeat(chore)) for chore in chores]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            for executor in (self.parses, self.reads, self.writes, self.erasures):
                executor.close()
            self.analytics.stop()
            self.upkeep.stop()
            self.store.close()

    async def current_state(self, model: ServedModel, user_id: str | None = None) -> UserState:
        """Outside the batcher: reads one user, and brings the model's catalogue up to date."""
        states, revision = self.store.read([user_id] if user_id else [])
        await model.is_level_with(revision)
        return states[0] if user_id else NOBODY

    async def follow_placements(self) -> None:
        async with self._reading_placements:  # or a slow read could put back what a later one replaced
            saved = await asyncio.to_thread(read_placements, self.home)
            if saved is not self._saved_placements:
                self._saved_placements, self.placements = saved, Placements(saved, self.placements)

    async def _follow_changes(self) -> None:
        """The log's events, and the catalogue, so that a large change is mostly applied before a request waits."""
        for model in self.models.loaded.by_version.values():
            await model.catch_up()


async def _stop_if_orphaned() -> None:
    """Workers whose supervisor was killed would otherwise hold the port for ever."""
    if (supervisor := multiprocessing.parent_process()) and not supervisor.is_alive():
        signal.raise_signal(signal.SIGTERM)


async def _repeat(chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception:
            log.exception("A chore failed and will be tried again", extra={"fields": {"chore": chore.__name__}})
            await asyncio.sleep(PAUSE_AFTER_FAILURE_SECONDS)
        await asyncio.sleep(POLL_SECONDS)
