"""The shapes of the client's arguments, for editors and type checkers. The server validates the values."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Required, TypedDict

Id = str | int
Time = datetime | str | float
Record = Mapping[str, Any]


class Options(TypedDict, total=False):
    """The optional body of every list route."""

    history: Sequence[Id | Record]
    attributes: Record
    context: Record
    include_seen: bool | None
    exclude: Sequence[Id]
    filter: Record
    boost: Sequence[Record]
    pin: Sequence[Record]
    max_per: Mapping[str, int]
    interests: Mapping[int, float]
    novelty: float
    fields: Sequence[str]
    placement: str | None
    explain: bool
    preview: bool | None
    cursor: str | None


class ListRequest(Options, total=False):
    """One entry of a batch."""

    user_id: Id | None
    diversity: float | None
    n: int


class Event(TypedDict, total=False):
    user_id: Id | None
    item_id: Required[Id]
    type: str | None
    timestamp: Time | None
    event_id: Id | None
    order_id: Id | None
    session_id: Id | None
    request_id: str | None
    context: Record | None
