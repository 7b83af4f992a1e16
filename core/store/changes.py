"""How users and items are packed in the store, and how a change alters them."""

import struct
from hashlib import md5
from typing import Any

import numpy as np
import orjson

from polyrec.core.events import Event
from polyrec.core.records import EVENT, UserState, key_of, type_code
from polyrec.core.settings import DISLIKE

MAX_EVENTS = 7_000
_AFTER_TRIM = 6_500  # so that a full user is trimmed once in 500 events
_RECENT = 1_000

# Events without an owner are kept only to recognise retries, in this many lists of this many events.
_OWNERLESS_LISTS = 4_096
OWNERLESS_EVENTS = 64

_EVENT = struct.Struct("<QQII")
_LENGTH = struct.Struct("<I")


def user_key(user_id: str) -> bytes:
    return md5(user_id.encode(), usedforsecurity=False).digest()


def owner_key(event: Event) -> bytes:
    if event.user_id is not None:
        return user_key(event.user_id)
    return struct.pack("<QQ", *2 * [event.identity % _OWNERLESS_LISTS])


def item_key(key: int) -> bytes:
    return key.to_bytes(8, "little")


def pack_event(event: Event) -> bytes:
    return _EVENT.pack(key_of(event.item_id), event.identity, event.timestamp_ms // 1000, type_code(event.type))


def pack_user(events: bytes, attributes: bytes) -> bytes:
    """Empty for a user with nothing to keep."""
    if len(events) > MAX_EVENTS * EVENT.itemsize:
        events = _trimmed(np.frombuffer(events, EVENT)).tobytes()
    return b"".join((_LENGTH.pack(len(attributes)), attributes, events)) if events or attributes else b""


def unpack_user(value: bytes | None) -> UserState:
    if not value:
        return UserState()
    end = _LENGTH.size + _LENGTH.unpack_from(value)[0]
    return UserState(value[end:], value[_LENGTH.size : end])


def holds(events: bytes, event: bytes) -> bool:
    """Whether an event of that identity is among them. Any other match of its 8 bytes is as rare as a collision."""
    return event[8:16] in events


def lacking(events: bytes, others: bytes) -> bytes:
    """Those of `others` that are not among `events`: `holds` for many at once."""
    if not events:
        return others
    candidates = np.frombuffer(others, EVENT)
    return candidates[~np.isin(candidates["identity"], np.frombuffer(events, EVENT)["identity"])].tobytes()


def _trimmed(events: np.ndarray) -> np.ndarray:
    """Keeps the recent history, then one event for each disliked item, each other item, and each item and type."""
    newest_first = np.argsort(events["time"], kind="stable")[::-1]
    items, types = events["item"][newest_first], events["type"][newest_first]
    disliked = types == type_code(DISLIKE)
    priority = np.zeros(len(events), np.int8)
    priority[np.unique(items ^ types, return_index=True)[1]] = 1
    latest = np.unique(items ^ disliked, return_index=True)[1]
    priority[latest] = 2 + disliked[latest]
    priority[:_RECENT] = 4
    return events[np.sort(newest_first[np.argsort(-priority, kind="stable")[:_AFTER_TRIM]])]


def patched(record: bytes, *patches: dict[str, Any]) -> dict[str, Any]:
    """A JSON object, or nothing, with the patches' fields set. Null removes a field."""
    fields = orjson.loads(record) if record else {}
    for patch in patches:
        fields |= patch
    return {name: value for name, value in fields.items() if value is not None}


def with_attributes(value: bytes, *patches: dict[str, Any]) -> bytes:
    user = unpack_user(value)
    attributes = patched(user.attributes, *patches)
    return pack_user(user.events, orjson.dumps(attributes) if attributes else b"")


def with_events(value: bytes, events: bytes) -> bytes:
    user = unpack_user(value)
    return pack_user(user.events + lacking(user.events, events), user.attributes)
