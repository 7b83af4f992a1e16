"""Whom an event belongs to and what makes it the same event, for live events in Python and for imports in SQL."""

import secrets
from dataclasses import dataclass
from typing import Any

from polyrec.core.event_names import canonical_type
from polyrec.core.records import key_of
from polyrec.core.user_ids import canonical_user_id, canonical_user_id_sql

# Reads the columns user_id, session_id and order_id, which are NULL where missing.
OWNER_SQL = f"coalesce({canonical_user_id_sql('user_id')}, 'session:' || session_id, 'order:' || order_id)"
# Also reads event_id, item_id, type, timestamp_ms and occurrence. Lengths keep ("a:b", "c") apart from ("a", "b:c").
IDENTITY_SQL = f"""md5_number_lower(CASE
    WHEN event_id IS NOT NULL THEN 'event:' || event_id
    WHEN order_id IS NOT NULL
        THEN concat('order:', length(order_id), ':', length(item_id), ':', order_id, item_id, type)
    ELSE concat('row:', timestamp_ms, ':', occurrence, ':', length({OWNER_SQL}), ':', length(item_id), ':',
                {OWNER_SQL}, item_id, type)
END)"""


@dataclass(slots=True)
class Event:
    user_id: str | None  # the owner: a user, else a session, else an order
    item_id: str
    timestamp_ms: int
    type: str | None  # canonical
    identity: int  # 64 bits; events of one owner and item that share it are one event
    request_id: str | None = None
    context: dict[str, Any] | None = None
    value: float | None = None  # what the line earned
    order_id: str | None = None


def make_event(
    *,
    item_id: str,
    timestamp_ms: int,
    user_id: str | None = None,
    type: str | None = None,
    event_id: str | None = None,
    order_id: str | None = None,
    session_id: str | None = None,
    request_id: str | None = None,
    context: dict[str, Any] | None = None,
    value: float | None = None,
) -> Event:
    """A live event. Empty text counts as missing. With no event or order id, it is the same as no other event."""
    type = canonical_type(type)
    user_id = user_id and canonical_user_id(user_id)
    owner = user_id or (session_id and f"session:{session_id}") or (order_id and f"order:{order_id}") or None
    if event_id:
        identity = key_of(f"event:{event_id}")
    elif order_id:
        identity = key_of(f"order:{len(order_id)}:{len(item_id)}:{order_id}{item_id}{type or ''}")
    else:
        identity = secrets.randbits(64)
    return Event(
        owner, item_id, timestamp_ms, type, identity, request_id or None, context or None, value, order_id or None
    )
