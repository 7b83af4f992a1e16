"""Requests that wait together share one store read and one batch of the pipeline, on the loop and with no timer."""

import asyncio
import logging
from collections import deque
from collections.abc import Sequence
from time import perf_counter

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.records import UserState
from polyrec.core.store import Store
from polyrec.pipeline.query import Query, Ranked
from polyrec.service.http.errors import overloaded
from polyrec.service.runtime.metrics import Metrics
from polyrec.service.runtime.served_model import ServedModel

log = logging.getLogger(__name__)

MAX_BATCH_SIZE = 64
MAX_WAITING = 512
MAX_INTAKE = 256  # between two batches, so that a flood of refusals cannot stop the lists
TURNS_TO_ARRIVE = 3  # of the loop, from accepting a connection to its request's arrival here
NOBODY = UserState()

Answer = tuple[Ranked, bool]  # the list, and whether it is degraded
Job = tuple[ServedModel, str, Query, "asyncio.Future[Answer]"]  # the text is the user's id, or empty


class MicroBatcher:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._waiting: deque[Job] = deque()
        self._runner: asyncio.Task[None] | None = None
        self._store_is_down = False
        self._arrivals = 0
        self._is_busy = False

    def admit(self) -> None:
        self._arrivals += 1
        if len(self._waiting) >= MAX_WAITING:
            raise overloaded()

    def submit(self, model: ServedModel, user_id: str, query: Query) -> "asyncio.Future[Answer]":
        loop = self._runner.get_loop() if self._runner else asyncio.get_running_loop()  # the latter makes a system call
        answer = loop.create_future()
        self._waiting.append((model, user_id, query, answer))
        if self._runner is None:
            self._runner = loop.create_task(self._run())
        return answer

    async def _run(self) -> None:
        while self._waiting:
            if self._is_busy:
                await self._take_in_arrivals()
            self._is_busy = len(self._waiting) > 1
            by_model: dict[ServedModel, list[Job]] = {}
            for _ in range(min(len(self._waiting), MAX_BATCH_SIZE)):
                job = self._waiting.popleft()
                by_model.setdefault(job[0], []).append(job)
            for model, jobs in by_model.items():
                await self._answer(model, jobs)
        self._runner = None

    async def _take_in_arrivals(self) -> None:
        """Turns the loop until no more requests come.

        uvloop accepts one connection in a turn. Without this, overload would queue up in the kernel, unseen.
        """
        enough, quiet_turns = self._arrivals + MAX_INTAKE, 0
        while quiet_turns < TURNS_TO_ARRIVE and self._arrivals < enough:
            arrivals = self._arrivals
            await asyncio.sleep(0)
            quiet_turns = quiet_turns + 1 if arrivals == self._arrivals else 0

    async def _answer(self, model: ServedModel, jobs: Sequence[Job]) -> None:
        _, user_ids, queries, answers = zip(*jobs, strict=True)
        try:
            states, revision = self._read(user_ids)
            degraded = revision is None or not (
                model.catalogue.revision >= revision or await model.is_level_with(revision)
            )
            lists = model.recommender.recommend(queries, states)
            self._metrics.time_stages(model.recommender.stage_seconds)
        except Exception as error:
            if len(jobs) > 1:  # so that the request at fault fails alone
                for job in jobs:
                    await self._answer(model, [job])
            elif not answers[0].cancelled():
                answers[0].set_exception(error)
            return
        for answer, ranked in zip(answers, lists, strict=True):
            if not answer.cancelled():
                answer.set_result((ranked, degraded))

    def _read(self, user_ids: Sequence[str]) -> tuple[list[UserState], int | None]:
        """Each user's state and the catalogue's revision. While the store is down: empty states and None."""
        started = perf_counter()
        known = [user_id for user_id in user_ids if user_id]
        try:
            states, revision = self._store.read(known)
        except StoreUnavailableError as error:
            if not self._store_is_down:
                self._store_is_down = True
                log.warning("Lists are degraded: %s", error)
            return [NOBODY] * len(user_ids), None
        if self._store_is_down:
            self._store_is_down = False
            log.info("The store answers again")
        if len(known) < len(user_ids):
            found = iter(states)
            states = [next(found) if user_id else NOBODY for user_id in user_ids]
        self._metrics.time_stages({"store": perf_counter() - started})
        return states, revision
