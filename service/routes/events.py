"""The route that takes in what users do."""

import time
from collections.abc import Sequence

from fastapi import APIRouter

from polyrec.core.events import make_event
from polyrec.core.schema.writes import EventsBody, EventsReply, NewEvent
from polyrec.core.store import Store
from polyrec.service.http.call import ThisCall

router = APIRouter(tags=["Events"])


@router.post("/events")
async def add_events(call: ThisCall, body: EventsBody) -> EventsReply:
    """After a 200 the events are durable and count in the next request, on any worker. A bad one refuses them all."""
    worker, catalogue = call.worker, call.worker.models.loaded.live.catalogue
    item_ids = dict.fromkeys(event.item_id for event in body.events)
    unknown = [item_id for item_id in item_ids if catalogue.row_of(item_id) < 0]
    accepted = await worker.writes.run(_store_events, worker.store, body.events, unknown)
    worker.metrics.count_events(accepted)
    return EventsReply(accepted=accepted, duplicates=len(body.events) - accepted)


def _store_events(store: Store, given: Sequence[NewEvent], unknown_items: Sequence[str]) -> int:
    now = time.time()
    events = [
        make_event(
            user_id=event.user_id,
            item_id=event.item_id,
            timestamp_ms=round(1000 * (now if event.timestamp is None else event.timestamp)),
            type=event.type,
            event_id=event.event_id,
            order_id=event.order_id,
            session_id=event.session_id,
            request_id=event.request_id,
            context=event.context,
            value=event.value,
        )
        for event in given
    ]
    if unknown_items:  # first, so that a request that fails has added no event
        store.note_items(unknown_items)
    return store.add_events(events)
