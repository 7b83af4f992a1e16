"""The models that a worker holds: the live one, and those that experiments use."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from polyrec.core.errors import BundleError
from polyrec.core.records import Trends
from polyrec.core.registry import Registry
from polyrec.core.store import Store
from polyrec.service.runtime.served_model import ServedModel

log = logging.getLogger(__name__)

RETRY_REFUSED_SECONDS = 30


class Loaded(NamedTuple):
    """Replaced whole, so that a request that holds one sees no switch."""

    live: ServedModel
    by_version: dict[str, ServedModel]


class ModelShelf:
    def __init__(self, registry: Registry, store: Store, experiment_versions: Callable[[], set[str]]) -> None:
        self._registry = registry
        self._store = store
        self._experiment_versions = experiment_versions
        self._lock = asyncio.Lock()
        self._retry_at: dict[str, float] = {}
        self._trends: Trends | None = None
        live = self._load_first()
        self.loaded = Loaded(live, {live.version: live})

    async def refresh(self) -> None:
        """Follows the registry and the experiments. A model is warm before any request sees it."""
        async with self._lock:
            live, wanted = await asyncio.to_thread(lambda: (self._registry.live(), self._experiment_versions()))
            models = {}
            for version in {live or self.loaded.live.version, *wanted}:
                if model := self.loaded.by_version.get(version) or await self._try_loading(version):
                    models[version] = model
            self._switch(models.get(live or "", self.loaded.live), models)

    async def promote(self, version: str) -> None:
        """Loads the version before the other workers are told, so that one that cannot serve is never live."""
        async with self._lock:
            model = self.loaded.by_version.get(version) or await self._load(version)
            await asyncio.to_thread(self._registry.promote, version)
            self._switch(model, self.loaded.by_version)

    def set_trends(self, trends: Trends) -> None:
        self._trends = trends
        for model in self.loaded.by_version.values():
            model.recommender.set_trends(trends)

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
        return ServedModel(self._registry.path_or_live(version), self._store)

    async def _load(self, version: str) -> ServedModel:
        model = await asyncio.to_thread(self._open, version)
        if self._trends is not None:
            model.recommender.set_trends(self._trends)
        return model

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
