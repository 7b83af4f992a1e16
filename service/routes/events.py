"""The routes that take in what users do."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

from fastapi import APIRouter
from pydantic import RootModel

from polyrec.core.schema.writes import MAX_WRITE_BATCH, EventsBody, EventsReply, MergeBody, NewEvent
from polyrec.core.segment import segment_events, segment_logins
from polyrec.core.store import Store
from polyrec.service.http.access import Role
from polyrec.service.http.call import Call, ThisCall
from polyrec.service.http.direct import direct
from polyrec.service.http.errors import RequestError
from polyrec.service.http.parsing import Model, validate

router = APIRouter(tags=["Events"])

MAX_WARNINGS = 10
LOOKUPS_PER_TURN = 200  # of the event loop


class SegmentBody(RootModel[dict[str, Any] | list[Any]]):
    """One message, a list of them, or such a list under `batch`."""


@router.post("/events")
@direct
async def add_events(call: ThisCall, body: EventsBody) -> EventsReply:
    """After a 200 the events are durable and count in the next request, on any worker. A bad one refuses them all."""
    if call.role is not Role.PUBLIC:
        return await _record(call, body.events)
    # Anyone may be the sender, so an event can neither add an item to the catalogue nor choose its own time.
    model = call.worker.models.loaded.live
    await call.worker.current_state(model)
    known = [event for event in body.events if model.catalogue.row_of(event.item_id) >= 0]
    warnings = [f"Left out {unknown} events of unknown items."] if (unknown := len(body.events) - len(known)) else []
    return await _record(call, [event.model_copy(update={"timestamp": None}) for event in known], warnings)


@router.post("/events/segment")
@direct
async def add_segment_events(call: ThisCall, body: SegmentBody) -> EventsReply:
    """Takes Segment's and RudderStack's webhooks. `identify` and `alias` join a visitor to a user.

    A bad message is left out with a warning, since those services drop a whole batch that is refused.
    """
    worker, problems = call.worker, dict[str, None]()
    events = await worker.parses.run(_valid, NewEvent, segment_events(body.root), problems)
    joins = ({"from": visitor, "into": user} for visitor, user in segment_logins(body.root))
    logins = await worker.parses.run(_valid, MergeBody, joins, problems)
    if problems and not events and not logins:
        raise RequestError(422, next(iter(problems)))
    reply = await _record(call, events, [f"Left out a message: {problem}" for problem in problems][:MAX_WARNINGS])
    if logins:
        await worker.writes.run(_join_visitors, worker.store, logins)
    return reply


async def _record(call: Call, events: Sequence[NewEvent], warnings: Sequence[str] = ()) -> EventsReply:
    worker, catalogue = call.worker, call.worker.models.loaded.live.catalogue
    unknown = []
    for number, item_id in enumerate(dict.fromkeys(event.item_id for event in events), 1):
        if catalogue.row_of(item_id) < 0:
            unknown.append(item_id)
        if number % LOOKUPS_PER_TURN == 0:
            await asyncio.sleep(0)
    accepted = await worker.event_writer.write(events, unknown)
    worker.metrics.count_events(accepted)
    reply = EventsReply(accepted=accepted, duplicates=len(events) - accepted)
    if warnings:
        reply.warnings = list(warnings)
    return reply


def _valid(model: type[Model], given: Iterable[dict[str, Any]], problems: dict[str, None]) -> list[Model]:
    valid = []
    for number, fields in enumerate(given):
        if number == MAX_WRITE_BATCH:
            raise RequestError(413, f"The body makes over {MAX_WRITE_BATCH:,} events. Send smaller batches.")
        try:
            valid.append(validate(model, fields))
        except RequestError as error:
            problems[str(error)] = None
    return valid


def _join_visitors(store: Store, logins: Sequence[MergeBody]) -> None:
    for login in logins:
        store.merge_users(login.source, login.target)
