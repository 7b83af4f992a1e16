"""Live changes as JSON, the form in which they wait in the store's outbox. The names are the log's columns."""

import secrets
from typing import Any

import orjson

from polyrec.core.events import Event


def event_row(event: Event) -> bytes:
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
            "order_id": event.order_id,
        }
    )


def change_row(kind: str, body: Any, **subject: str) -> bytes:
    """A patch or a merge. Its identity lets readers drop the copy that an interrupted archiving leaves."""
    return orjson.dumps({"kind": kind, "identity": secrets.randbits(64), "body": orjson.dumps(body).decode()} | subject)


def parse_rows(rows: bytes) -> list[dict[str, Any]]:
    return orjson.loads(b"[%b]" % rows)


def users_named(row: dict[str, Any]) -> list[str]:
    named = [row.get("user_id"), orjson.loads(row["body"]) if row["kind"] == "merge" else None]
    return [user_id for user_id in named if user_id is not None]
