"""The routes of events, items and users."""

from collections.abc import Iterable
from uuid import uuid4

from polyrec.client.arguments import EventFields, Id, Record
from polyrec.client.binding import route
from polyrec.client.operations import Operation
from polyrec.core.schema.catalogue import FieldsReply
from polyrec.core.schema.writes import (
    ErasedReply,
    EventsReply,
    Item,
    ItemsReply,
    MergedReply,
    UpdatedReply,
    User,
    WithdrawnReply,
)


class DataRoutes:
    @route
    def send_events(self, events: Iterable[EventFields | Record]) -> Operation[EventsReply]:
        """Records what users did. The events are durable on return, and a retry never counts one twice."""
        body = {"events": [_with_identity(event) for event in events]}
        return Operation("POST", "/events", EventsReply.model_validate_json, body=body)

    @route
    def send_segment(self, messages: Iterable[Record]) -> Operation[EventsReply]:
        """Records Segment's or RudderStack's messages. Their `messageId` makes a retry count once."""
        body = {"batch": [{"messageId": uuid4().hex, **message} for message in messages]}
        return Operation("POST", "/events/segment", EventsReply.model_validate_json, body=body)

    @route
    def put_items(self, items: Iterable[Record]) -> Operation[UpdatedReply]:
        """Creates items, or updates the fields given. None removes a field."""
        return Operation("PUT", "/items", UpdatedReply.model_validate_json, body={"items": list(items)})

    @route
    def get_item(self, item_id: Id) -> Operation[Item]:
        """An item's record, and whether it is listed now."""
        return Operation("GET", "/items", Item.model_validate_json, {"item_id": item_id})

    @route
    def search_items(self, text: str, *, n: int | None = None) -> Operation[ItemsReply]:
        """Finds items by id or by words of the title."""
        return Operation("GET", "/items/search", ItemsReply.model_validate_json, {"q": text, "n": n})

    @route
    def item_fields(
        self, field: str | None = None, *, q: str | None = None, n: int | None = None
    ) -> Operation[FieldsReply]:
        """The fields that filters can name, each with its `n` most common values that contain `q`."""
        return Operation("GET", "/items/fields", FieldsReply.model_validate_json, {"field": field, "q": q, "n": n})

    @route
    def withdraw_item(self, item_id: Id) -> Operation[WithdrawnReply]:
        """Takes an item out of every list."""
        return Operation("DELETE", "/items", WithdrawnReply.model_validate_json, {"item_id": item_id})

    @route
    def put_users(self, users: Iterable[Record]) -> Operation[UpdatedReply]:
        """Creates users, or updates the attributes given. None removes one."""
        return Operation("PUT", "/users", UpdatedReply.model_validate_json, body={"users": list(users)})

    @route
    def get_user(self, user_id: Id) -> Operation[User]:
        """A user's attributes and recent history."""
        return Operation("GET", "/users", User.model_validate_json, {"user_id": user_id})

    @route
    def merge_users(self, visitor_id: Id, *, into: Id) -> Operation[MergedReply]:
        """At login: moves a visitor's history and attributes to the user."""
        return Operation(
            "POST", "/users/merge", MergedReply.model_validate_json, body={"from": visitor_id, "into": into}
        )

    @route
    def erase_user(self, user_id: Id) -> Operation[ErasedReply]:
        """Erases a user for good."""
        return Operation("DELETE", "/users", ErasedReply.model_validate_json, {"user_id": user_id}, slow=True)


def _with_identity(event: Record) -> Record:
    """An order's event is known by its order, item and type. An id of ours would hide it from a later import."""
    if any(event.get(name) not in (None, "") for name in ("event_id", "order_id")):
        return event
    return {**event, "event_id": uuid4().hex}
