"""Segment's and RudderStack's e-commerce messages. The webhook and the importer find each field at the same paths."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from polyrec.core.event_names import (
    DISLIKE,
    DISLIKED_UP_TO,
    LIKED_FROM,
    PURCHASE,
    RATING_NAMES,
    bare_name,
    canonical_type,
)
from polyrec.core.schema.values import as_number

PRODUCTS = "properties.products"  # a message makes one event for each element
STARS = 5


def _of_product(*names: str) -> tuple[str, ...]:
    return tuple(f"{parent}.{name}" for parent in (PRODUCTS, "properties") for name in names)


# For each field, the first of these paths that holds a value counts.
PATHS = {
    "user_id": ("userId",),
    "visitor_id": ("anonymousId",),
    "item_id": (*_of_product("product_id", "productId", "sku"), f"{PRODUCTS}.id"),
    "type": ("event",),
    "timestamp": ("timestamp", "originalTimestamp"),
    "event_id": ("messageId",),
    "order_id": ("properties.order_id", "properties.orderId"),
    "price": _of_product("price"),
    "quantity": _of_product("quantity"),
    "rating": ("properties.rating",),
}
_REQUEST_ID = _of_product("request_id")


def segment_events(body: Any) -> Iterator[dict[str, Any]]:
    """The fields of a `NewEvent`, not yet validated, for each product that a webhook's body names."""
    for message in _messages(body):
        if message.get("type", "track") != "track":
            continue
        products = _at(message, PRODUCTS)
        for product in products if isinstance(products, list) and products else [None]:
            fields = {name: _first(message, product, paths) for name, paths in PATHS.items()}
            event = _event(fields)
            is_return = event["type"] == PURCHASE and as_number(fields["quantity"]) <= 0
            if event["item_id"] is not None and not is_return:
                yield event | {"request_id": _first(message, product, _REQUEST_ID)}


def segment_logins(body: Any) -> Iterator[tuple[Any, Any]]:
    """The visitor's id and the user's, for each `identify` or `alias` message that joins two."""
    for message in _messages(body):
        visitor, user = message.get("previousId") or message.get("anonymousId"), message.get("userId")
        if message.get("type") in ("identify", "alias") and visitor and user and visitor != user:
            yield visitor, user


def _messages(body: Any) -> list[dict[str, Any]]:
    """A body is one message, a list of them, or such a list under `batch`."""
    messages = body.get("batch", [body]) if isinstance(body, dict) else body
    return [message for message in messages if isinstance(message, dict)] if isinstance(messages, list) else []


def _event(fields: dict[str, Any]) -> dict[str, Any]:
    type = _type(str(fields["type"] or ""), as_number(fields["rating"]))
    value = as_number(fields["price"]) * (1 if fields["quantity"] is None else as_number(fields["quantity"]))
    return {name: fields[name] for name in ("item_id", "timestamp", "event_id", "order_id")} | {
        "user_id": fields["visitor_id"] if fields["user_id"] is None else fields["user_id"],
        "type": type,
        "value": value if type == PURCHASE and 0 <= value < math.inf else None,
    }


def _type(name: str, rating: float) -> str | None:
    if bare_name(name) not in RATING_NAMES:
        return canonical_type(name)
    return "like" if rating >= LIKED_FROM * STARS else DISLIKE if 0 < rating <= DISLIKED_UP_TO * STARS else "view"


def _first(message: dict[str, Any], product: Any, paths: Sequence[str]) -> Any:
    for path in paths:
        in_product = path.removeprefix(f"{PRODUCTS}.")
        value = _at(message, path) if in_product == path else _at(product, in_product)
        if value not in (None, ""):
            return value
    return None


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
