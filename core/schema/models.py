"""Model versions, as the model routes describe them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class ModelVersion(BaseModel):
    model_config = ConfigDict(extra="allow")

    version: str
    live: bool
    previous: bool
    created_at: str | None = Field(None, description="ISO 8601 in UTC")
    encoder: str | None = None
    items: int | None = None
    report: dict[str, Any] | None = Field(None, description="The evaluation, as in the bundle's report.json")


class ModelsReply(BaseModel):
    live: str | None
    previous: str | None = Field(description="The version that a rollback would serve")
    models: list[ModelVersion]


class LiveReply(BaseModel):
    live: str
