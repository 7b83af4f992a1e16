"""Counts the copies of events in a home's store and in its log, apart from the service that took them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from polyrec.core.events import make_event
from polyrec.core.home import Home
from polyrec.core.log import open_log
from polyrec.core.records import EVENT
from polyrec.core.settings import load_settings
from polyrec.core.store import Store, open_store
from polyrec.core.syncing.sync import sync

Sent = Sequence[dict[str, str]]


def identity_of(event: dict[str, str]) -> int:
    return make_event(timestamp_ms=0, **event).identity


def in_log(home: Home, events: Sent) -> list[int]:
    """How often training would read each."""
    with open_log(home) as log:
        users = list({event["user_id"] for event in events})
        rows = log.execute("SELECT identity FROM events WHERE user_id IN (SELECT unnest(?))", [users]).fetchall()
    copies = Counter(identity for (identity,) in rows)
    return [copies[identity_of(event)] for event in events]


def in_store(store: Store, events: Sent) -> list[int]:
    copies = Counter[int]()
    for user in {event["user_id"] for event in events}:
        (state,), _ = store.read([user])
        copies.update(np.frombuffer(state.events, EVENT)["identity"].tolist())
    return [copies[identity_of(event)] for event in events]


def faults(home: Home, events: Sent) -> dict[str, int]:
    """All are 0 if each event is once in the store and once in the log."""
    with open_store(home, load_settings(home.path)) as store:
        sync(home, store)
        places = {"store": in_store(store, events), "log": in_log(home, events)}
    lost = {f"lost_from_{place}": copies.count(0) for place, copies in places.items()}
    return lost | {f"doubled_in_{place}": sum(count > 1 for count in copies) for place, copies in places.items()}


def audit(home: Home, events: Sent) -> tuple[dict[str, int], dict[str, bool]]:
    """The figures and the promise about acknowledged events."""
    found = faults(home, events)
    kept = bool(events) and not any(found.values())
    return {"acknowledged": len(events), **found}, {"no acknowledged event is lost or doubled": kept}
