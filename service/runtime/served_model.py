"""One loaded model, and the work of keeping it level with the store and the log."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import orjson

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home
from polyrec.core.store import Store
from polyrec.pipeline.bundle.following import Follower
from polyrec.pipeline.recommender import Recommender

PATIENCE_SECONDS = 2.0


class ServedModel:
    def __init__(self, folder: Path, home: Home, store: Store, own_showings: Counter[int] | None = None) -> None:
        """Takes seconds and may run in a thread. Afterwards only the event loop may use the model."""
        self._folder_id = folder.stat().st_ino
        self.recommender = Recommender(folder)
        self.recommender.model.new_items.own_showings = own_showings
        self.catalogue = self.recommender.catalogue
        self.version: str = self.recommender.version
        self.version_json = orjson.dumps(self.version)
        self._follower = Follower(self.recommender.model, home, store)
        self._slice: asyncio.Task[bool] | None = None
        self._given_up_on = 0
        with suppress(StoreUnavailableError):
            self._follower.catch_up()

    def was_restored(self) -> bool:
        """A restore puts a copy in the folder's place, and undoes events that this model has counted."""
        with suppress(FileNotFoundError):
            return self.recommender.model.folder.stat().st_ino != self._folder_id
        return False

    def is_listed(self, rows: int | slice) -> np.ndarray:
        return self.catalogue.is_listed(rows, int(time.time()))

    async def is_level_with(self, revision: int) -> bool:
        """Waits for the catalogue to reach this revision. Behind a very large import, only the first callers wait."""
        if self._given_up_on <= self.catalogue.revision < revision:
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await self._next_slice()  # it may have been read before this revision was written
                    while self.catalogue.revision < revision and await self._next_slice():
                        pass
            except TimeoutError:
                self._given_up_on = revision
        return self.catalogue.revision >= revision

    async def catch_up(self) -> None:
        while await self._next_slice():
            pass

    def _next_slice(self) -> "asyncio.Future[bool]":
        """Whether there was news. All callers share a slice, and between slices the loop serves other requests."""
        self._slice = self._slice or asyncio.create_task(self._apply_slice())
        return asyncio.shield(self._slice)

    async def _apply_slice(self) -> bool:
        try:
            return self._follower.apply(await asyncio.to_thread(self._follower.read))
        except StoreUnavailableError:
            return False
        finally:
            self._slice = None
