"""Events, items and users as callers write them and read them back."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from polyrec.core.schema.values import (
    MAX_ATTRIBUTES,
    MAX_TEXT_LENGTH,
    Attributes,
    Body,
    Id,
    Name,
    Scalar,
    Time,
    UserId,
    UserToken,
)

MAX_WRITE_BATCH = 10_000
MAX_SECONDS_AHEAD = 86_400
MAX_EMBEDDING_LENGTH = 4096
MAX_VALUE = 1e15  # so that sums of squares stay finite


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _not_far_ahead(seconds: float) -> float:
    if seconds > time.time() + MAX_SECONDS_AHEAD:
        raise ValueError("it is more than a day ahead; correct the sender's clock, or leave it out to mean now")
    return seconds


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


# Forms and templates send an empty text where they have no value.
EmptyAsMissing = BeforeValidator(lambda value: None if value == "" else value)
OptionalId = Annotated[Id | None, EmptyAsMissing]
IsoTime = Annotated[Annotated[Time, PlainSerializer(iso_time)] | None, EmptyAsMissing]
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH), BeforeValidator(_number_as_text)]


class NewEvent(Body):
    user_id: Annotated[UserId | None, EmptyAsMissing] = Field(
        None, description="Without it, the event belongs to its session or order"
    )
    user_token: UserToken = None
    item_id: Id
    type: Annotated[Name | None, EmptyAsMissing] = Field(None, examples=["view", "cart", "purchase", "dislike"])
    timestamp: Annotated[Time, AfterValidator(_not_far_ahead)] | None = Field(None, description="Default: now")
    event_id: OptionalId = Field(None, description="A retry with the same event_id counts once")
    order_id: OptionalId = None
    session_id: OptionalId = None
    request_id: OptionalId = Field(None, description="The request_id of the list that led to this event")
    context: Attributes | None = None
    value: Annotated[Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)] | None, EmptyAsMissing] = Field(
        None, description="What the line earned, in the shop's one currency"
    )


class Patch(Body):
    """Fields that are left out keep their values, and null removes one. Any other field is an attribute."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Name, Scalar | Annotated[list[Scalar], Field(max_length=1000)] | None]

    @model_validator(mode="after")
    def _few_enough_attributes(self) -> Self:
        if len(self.__pydantic_extra__) > MAX_ATTRIBUTES:
            raise ValueError(f"give at most {MAX_ATTRIBUTES} attributes")
        return self

    def changes(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class ItemPatch(Patch):
    item_id: Id
    title: Text | None = None
    description: Text | None = Field(None, description="Text that the model reads, with the title")
    embedding: Annotated[list[float], Field(min_length=1, max_length=MAX_EMBEDDING_LENGTH, fail_fast=True)] | None = (
        Field(None, description="A vector from your own model, of one length in a catalogue")
    )
    category: Text | Annotated[list[Text], Field(max_length=1000), PlainSerializer("|".join)] | None = Field(
        None, description="A list or `a|b` for several; the first counts for diversity"
    )
    available: bool | None = Field(None, description="Without it, a `stock` of 0 or less decides, unless `backorder`")
    published_at: IsoTime = None
    expires_at: IsoTime = None
    group_id: OptionalId = Field(None, description="Items that share it are variants of one product")
    image_url: Text | None = None


class UserPatch(Patch):
    user_id: UserId


class EventsBody(Body):
    events: list[NewEvent] = Field(max_length=MAX_WRITE_BATCH, fail_fast=True)
    user_token: UserToken = None


class ItemsBody(Body):
    items: list[ItemPatch] = Field(max_length=MAX_WRITE_BATCH, fail_fast=True)


class UsersBody(Body):
    users: list[UserPatch] = Field(max_length=MAX_WRITE_BATCH, fail_fast=True)


class MergeBody(Body):
    source: UserId = Field(alias="from", description="The visitor's id before login")
    target: UserId = Field(alias="into", description="The user's id")
    user_token: UserToken = None


class EventsReply(BaseModel):
    accepted: int = Field(description="New events, now durable")
    duplicates: int = Field(description="Events that were already there")
    warnings: list[str] = []


class UpdatedReply(BaseModel):
    updated: int


class WithdrawnReply(BaseModel):
    withdrawn: str


class ErasedReply(BaseModel):
    erased: str
    found: bool = Field(description="Whether anybody had this id. If not, check its spelling and its URL encoding")


class MergedReply(BaseModel):
    merged: str
    into: str


class Item(BaseModel):
    """An item's record, with all its attributes."""

    model_config = ConfigDict(extra="allow")

    item_id: str
    listed: bool = Field(description="Whether lists may show it now")


class ItemsReply(BaseModel):
    items: list[Item]


class StoredEvent(BaseModel):
    item_id: str
    timestamp: str | None = Field(description="ISO 8601 in UTC")
    type: str | None


class User(BaseModel):
    user_id: str
    attributes: dict[str, Any]
    history: list[StoredEvent] = Field(description="Oldest first")
