"""The compact forms in which users and items pass between the store and the pipeline."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import md5
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# `item` is key_of(item_id), which outlives any model's row numbers. `time` is in seconds, and 0 where unknown.
EVENT = np.dtype([("item", "<u8"), ("identity", "<u8"), ("time", "<u4"), ("type", "<u4")])

# Marks the record of an item that is known only from events.
FROM_EVENTS = "_from_events"
# Marks an item that is unavailable for another reason than its stock, so that new stock does not bring it back.
WITHDRAWN = "_withdrawn"
MARKS = frozenset({FROM_EVENTS, WITHDRAWN})  # no user sets or sees them


def key_of(text: str) -> int:
    """A stable 64-bit key. DuckDB's md5_number_lower gives the same, so imports compute it in bulk."""
    return int.from_bytes(md5(text.encode(), usedforsecurity=False).digest()[8:], "little")


@lru_cache(maxsize=1024)
def type_code(name: str | None) -> int:
    """The code of a lower-case event type in an EVENT record; 0 for a missing type."""
    return key_of(name) & 0xFFFFFFFF if name else 0


def pack_events(
    items: Sequence[int] | np.ndarray, times: ArrayLike, types: ArrayLike = 0, identities: ArrayLike = 0
) -> bytes:
    """EVENT records from columns. A single number stands for a whole column."""
    events = np.empty(len(items), EVENT)
    events["item"], events["identity"], events["time"], events["type"] = items, identities, times, types
    return events.tobytes()


class UserState(NamedTuple):
    events: bytes = b""  # EVENT records in order of arrival, which need not be the order of time
    attributes: bytes = b""  # a JSON object, or empty


class ItemChanges(NamedTuple):
    """The current records of the items that changed after some revision, oldest change first."""

    revision: int
    records: list[bytes]  # JSON objects with `item_id`; `published_at` and `expires_at` are ISO 8601 in UTC
    catalogue_imported: bool  # whether the shop keeps a catalogue; if so, items marked FROM_EVENTS are not listed
