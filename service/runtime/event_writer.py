"""Group commit: small requests that wait together share one write, which costs as much as dozens of events."""

import asyncio
import time
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from polyrec.core.events import make_event
from polyrec.core.schema.writes import NewEvent
from polyrec.core.store import Store
from polyrec.service.runtime.limits import BoundedExecutor, Slots

MAX_SHARING_EVENTS = 20  # a larger request is written by itself, so that small ones do not wait for it
MAX_WAITING = 256
GATHER_SECONDS = 0.005  # only while requests overlap


class Submission(NamedTuple):
    events: Sequence[NewEvent]
    unknown_items: Sequence[str]
    received: float


class EventWriter:
    def __init__(self, store: Store, writes: BoundedExecutor) -> None:
        self._store, self._writes, self._slots = store, writes, Slots(MAX_WAITING)
        self._waiting: list[tuple[Submission, asyncio.Future[int]]] = []
        self._runner: asyncio.Task[None] | None = None

    async def write(self, events: Sequence[NewEvent], unknown_items: Sequence[str]) -> int:
        """How many of the events were new. On return they are durable."""
        submission = Submission(events, unknown_items, time.time())
        if len(events) > MAX_SHARING_EVENTS:
            return (await self._writes.run(self._store_all, [submission]))[0]
        with self._slots:
            accepted: asyncio.Future[int] = asyncio.get_running_loop().create_future()
            self._waiting.append((submission, accepted))
            self._runner = self._runner or asyncio.create_task(self._run())
            return await asyncio.shield(accepted)

    async def _run(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                counts = await self._writes.run(self._store_all, [submission for submission, _ in group])
            except Exception as error:
                for _, accepted in group:
                    accepted.set_exception(error)
            else:
                for (_, accepted), count in zip(group, counts, strict=True):
                    accepted.set_result(count)
            if self._waiting:
                await asyncio.sleep(GATHER_SECONDS)
        self._runner = None

    def _store_all(self, group: Sequence[Submission]) -> list[int]:
        events = [
            make_event(
                user_id=event.user_id,
                item_id=event.item_id,
                timestamp_ms=round(1000 * (one.received if event.timestamp is None else event.timestamp)),
                type=event.type,
                event_id=event.event_id,
                order_id=event.order_id,
                session_id=event.session_id,
                request_id=event.request_id,
                context=event.context,
                value=event.value,
            )
            for one in group
            for event in one.events
        ]
        # First, so that a request that fails has added no event.
        if unknown_items := [item_id for one in group for item_id in one.unknown_items]:
            self._store.note_items(unknown_items)
        is_new = iter(self._store.add_each_event(events))
        return [sum(islice(is_new, len(one.events))) for one in group]
