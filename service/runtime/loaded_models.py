"""The models that a worker holds: the live one, and those that experiments use."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from polyrec.core.errors import BundleError
from polyrec.core.home import Home
from polyrec.core.registry import Registry
from polyrec.core.store import Store
from polyrec.service.runtime.served_model import ServedModel

log = logging.getLogger(__name__)

RETRY_REFUSED_SECONDS = 30


class Loaded(NamedTuple):
    """Replaced whole, so that a request that holds one sees no switch."""

    live: ServedModel
    by_version: dict[str, ServedModel]


class LoadedModels:
    def __init__(
        self, home: Home, store: Store, experiment_versions: Callable[[], set[str]], keeps_impressions: bool = True
    ) -> None:
        self._home, self._registry = home, Registry(home)
        self._store = store
        self._own_showings = None if keeps_impressions else Counter[int]()  # of new items; it outlasts a model
        self._experiment_versions = experiment_versions
        self._lock = asyncio.Lock()
        self._retry_at: dict[str, float] = {}
        live = self._load_first()
        self.loaded = Loaded(live, {live.version: live})

    async def refresh(self) -> None:
        """Follows the registry and the experiments. A model is warm before any request sees it."""
        async with self._lock:
            live, wanted = await asyncio.to_thread(lambda: (self._registry.live(), self._experiment_versions()))
            models = {}
            for version in {live or self.loaded.live.version, *wanted}:
                model = self.loaded.by_version.get(version)
                if model is None or model.was_restored():
                    model = await self._try_loading(version) or model
                if model:
                    models[version] = model
            self._switch(models.get(live or "", self.loaded.live), models)

    async def promote(self, version: str, rollback: bool = False) -> dict[str, str]:
        """Loads the version before the other workers are told, so that one that cannot serve is never live.

        Returns the experiments that this stopped.
        """
        async with self._lock:
            model = self.loaded.by_version.get(version) or await self._load(version)
            stopped = await asyncio.to_thread(self._registry.rollback if rollback else self._registry.promote, version)
            self._switch(model, self.loaded.by_version)
        return stopped

    def _switch(self, live: ServedModel, others: dict[str, ServedModel]) -> None:
        before, self.loaded = self.loaded, Loaded(live, others | {live.version: live})
        if live is not before.live:
            log.info("Serving another model", extra={"fields": {"model_version": live.version}})

    def _load_first(self) -> ServedModel:
        version = self._registry.live()
        try:
            return self._open(version)
        except BundleError as error:
            if version is None or (previous := self._registry.previous()) is None:
                raise
            self._refuse(version, error)
            return self._open(previous)

    def _open(self, version: str | None) -> ServedModel:
        return ServedModel(self._registry.path_or_live(version), self._home, self._store, self._own_showings)

    async def _load(self, version: str) -> ServedModel:
        return await asyncio.to_thread(self._open, version)

    async def _try_loading(self, version: str) -> ServedModel | None:
        if time.monotonic() >= self._retry_at.get(version, 0):
            try:
                return await self._load(version)
            except Exception as error:
                self._refuse(version, error)
        return None

    def _refuse(self, version: str, error: Exception) -> None:
        self._retry_at[version] = time.monotonic() + RETRY_REFUSED_SECONDS
        log.error("Refused a model: %s", error, extra={"fields": {"model_version": version}})
