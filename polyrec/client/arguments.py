"""The shapes of the client's arguments, for editors and type checkers. The server validates the values."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Required, TypedDict

from polyrec.core.schema.lists import Kind, Route

Id = str | int
Time = datetime | str | float
Record = Mapping[str, Any]


class Options(TypedDict, total=False):
    """The optional body of every list route."""

    history: Sequence[Id | Record]
    attributes: Record
    context: Record
    include_seen: bool | None
    only_seen: bool
    exclude: Sequence[Id]
    filter: Record
    boost: Sequence[Record]
    pin: Sequence[Record]
    max_per: Mapping[str, int]
    interests: Mapping[int, float]
    novelty: float
    explore: float
    rules: Sequence[Record]
    fields: Sequence[str]
    placement: str | None
    explain: bool
    preview: bool | None
    cursor: str | None
    user_token: str | None


class BatchRequest(Options, total=False):
    """One entry of a batch."""

    route: Route
    user_id: Id | None
    item_id: Id | None
    item_ids: Sequence[Id]
    kind: Kind | None
    diversity: float | None
    n: int | None


class EventFields(TypedDict, total=False):
    user_id: Id | None
    item_id: Required[Id]
    type: str | None
    timestamp: Time | None
    event_id: Id | None
    order_id: Id | None
    session_id: Id | None
    request_id: str | None
    context: Record | None
    value: float | None
    user_token: str | None
