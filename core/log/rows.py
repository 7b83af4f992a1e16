"""What a row of the log holds.

kind    user_id     item_id   body
event   the owner   the item  its context
user    the user              a patch of attributes, in which null removes a field
item                the item  a patch of the record
merge   the source            the target's id, as a JSON string
"""

import secrets
from typing import Any

import orjson

from polyrec.core.events import Event

COLUMNS = {
    "position": "BIGINT",
    "kind": "VARCHAR",
    "live": "BOOLEAN",
    "user_id": "VARCHAR",
    "item_id": "VARCHAR",
    "timestamp_ms": "BIGINT",
    "type": "VARCHAR",
    "identity": "UBIGINT",
    "request_id": "VARCHAR",
    "body": "VARCHAR",
    "value": "DOUBLE",
}
NO_ROWS = f"SELECT {', '.join(f'NULL::{type} AS {name}' for name, type in COLUMNS.items())} WHERE false"

# The `type` of an item row that withdraws an item because a full feed or a restored backup lacks it.
ABSENT = "absent"


def event_row(event: Event) -> bytes:
    """A live event as JSON, the form in which it waits in the store's outbox."""
    return orjson.dumps(
        {
            "kind": "event",
            "user_id": event.user_id,
            "item_id": event.item_id,
            "timestamp_ms": event.timestamp_ms,
            "type": event.type,
            "identity": event.identity,
            "request_id": event.request_id,
            "body": orjson.dumps(event.context).decode() if event.context else None,
            "value": event.value,
        }
    )


def change_row(kind: str, body: Any, **subject: str) -> bytes:
    """Any other live change. Its identity lets readers drop the copy that an interrupted archiving leaves."""
    return orjson.dumps({"kind": kind, "identity": secrets.randbits(64), "body": orjson.dumps(body).decode()} | subject)


def users_named(row: dict[str, Any]) -> list[str]:
    named = [row.get("user_id"), orjson.loads(row["body"]) if row["kind"] == "merge" else None]
    return [user_id for user_id in named if user_id is not None]
