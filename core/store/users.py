"""How a user is packed in the store, and how events and patches alter them."""

import struct
from hashlib import md5
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.event_names import DISLIKE, EVENT_WEIGHTS, PURCHASE
from polyrec.core.events import Event
from polyrec.core.patches import Fields, patched
from polyrec.core.records import EVENT, UserState, type_code

MAX_EVENTS = 7_000
_AFTER_TRIM = 6_500  # so that a full user is trimmed once in 500 events
_RECENT = 1_000
_LIFTING = [type_code("like"), type_code(PURCHASE)]
_WEIGHTLESS = [type_code(name) for name, weight in EVENT_WEIGHTS.items() if not weight]

# Events without an owner are kept only to recognise retries, in this many lists of this many events.
_OWNERLESS_LISTS = 4_096
OWNERLESS_EVENTS = 64
# So are this many of the events that a merge took from a visitor.
MOVED_EVENTS = 64

# A value is the attributes' length, the attributes and the events. A flag in the length says that the length of the
# moved events, and those, come after it.
_LENGTH = struct.Struct("<I")
_MERGED = 1 << 31
_NAME_BYTES = 16  # an EVENT record starts with its item and its identity, which tell it from its owner's others


class StoredUser(NamedTuple):
    events: bytes = b""
    attributes: bytes = b""
    moved: bytes | None = None  # EVENT records; None unless this id has been merged into another

    def pack(self) -> bytes:
        """Empty for a user with nothing to keep."""
        events, attributes, moved = self
        if len(events) > MAX_EVENTS * EVENT.itemsize:
            events = _trimmed(np.frombuffer(events, EVENT)).tobytes()
        if moved is None:
            return b"".join((_LENGTH.pack(len(attributes)), attributes, events)) if events or attributes else b""
        return b"".join((_LENGTH.pack(len(attributes) | _MERGED), _LENGTH.pack(len(moved)), moved, attributes, events))

    def fields(self) -> Fields:
        return orjson.loads(self.attributes) if self.attributes else {}

    def with_attributes(self, *patches: Fields) -> "StoredUser":
        fields = self.fields()
        for patch in patches:
            fields = patched(fields, patch)
        return self._replace(attributes=orjson.dumps(fields) if fields else b"")

    def with_events(self, events: bytes) -> "StoredUser":
        """They replace any copies of themselves."""
        return self._replace(events=_without(self.events, events) + events)

    def with_moved(self, events: bytes) -> "StoredUser":
        return self._replace(moved=(_without(self.moved or b"", events) + events)[-MOVED_EVENTS * EVENT.itemsize :])


def unpack_user(value: bytes | None) -> StoredUser:
    if not value:
        return StoredUser()
    (length,), start, moved = _LENGTH.unpack_from(value), _LENGTH.size, None
    if length & _MERGED:
        start = 2 * _LENGTH.size + _LENGTH.unpack_from(value, start)[0]
        length, moved = length ^ _MERGED, value[2 * _LENGTH.size : start]
    return StoredUser(value[start + length :], value[start : start + length], moved)


def user_state(value: bytes | None) -> UserState:
    events, attributes, _ = unpack_user(value)
    return UserState(events, attributes)


def user_key(user_id: str) -> bytes:
    return md5(user_id.encode(), usedforsecurity=False).digest()


def owner_key(event: Event) -> bytes:
    if event.user_id is not None:
        return user_key(event.user_id)
    return struct.pack("<QQ", *2 * [event.identity % _OWNERLESS_LISTS])


def holds(events: bytes, event: bytes) -> bool:
    """Whether that event is among them. A match anywhere but at a record's start is as rare as a collision."""
    return event[:_NAME_BYTES] in events


def _without(events: bytes, others: bytes) -> bytes:
    """Those of `events` that `others` does not hold."""
    if not events or not others:
        return events
    own, other = np.frombuffer(events, EVENT), np.frombuffer(others, EVENT)
    return own[~np.isin(own["item"] ^ own["identity"], other["item"] ^ other["identity"])].tobytes()


def _trimmed(events: np.ndarray) -> np.ndarray:
    """Keeps the recent history, then what decides each dislike, then one event for each item, and each item and type.

    Events of no weight, such as impressions, go first.
    """
    newest_first = np.argsort(events["time"], kind="stable")[::-1]
    items, types = events["item"][newest_first], events["type"][newest_first]

    def latest(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
        return np.flatnonzero(among)[np.unique(keys[among], return_index=True)[1]]

    weighty, disliked = ~np.isin(types, _WEIGHTLESS), types == type_code(DISLIKE)
    priority = weighty.astype(np.int8)
    priority[latest(items ^ types, weighty)] = 2
    priority[latest(items, weighty & ~disliked)] = 3
    # Among equals the newer stay, so a dislike never outlasts the like or purchase that lifted it.
    priority[latest(items, disliked)] = 4
    priority[latest(items, np.isin(types, _LIFTING) & np.isin(items, items[disliked]))] = 4
    priority[np.flatnonzero(weighty)[:_RECENT]] = 5
    priority[:OWNERLESS_EVENTS] = 5  # whatever their type, these may yet be retried
    return events[np.sort(newest_first[np.argsort(-priority, kind="stable")[:_AFTER_TRIM]])]
