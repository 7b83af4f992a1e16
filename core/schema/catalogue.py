"""What the catalogue's items have to filter on."""

from typing import Literal

from pydantic import BaseModel, Field

FieldKind = Literal["text", "number", "time", "boolean"]


class FieldValue(BaseModel):
    value: str = Field(description="As a filter takes it")
    items: int


class ItemField(BaseModel):
    name: str
    kind: FieldKind = Field(description="What nearly all of its values are")
    items: int = Field(description="How many items have it, listed or not")
    distinct: int = Field(description="How many different values it has")
    min: float | str | None = Field(None, description="For a number, or for a time in ISO 8601")
    max: float | str | None = None
    values: list[FieldValue] = Field(description="Most common first. None for ids, titles, pictures and long texts")


class FieldsReply(BaseModel):
    items: int = Field(description="In the whole catalogue, listed or not")
    fields: list[ItemField] = Field(description="Most common first")
