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
    problem: str | None = Field(None, description="Why it cannot be served, where that is known")
    would_stop: list[str] = Field([], description="The running experiments that promoting it would stop")


class ModelsReply(BaseModel):
    live: str | None = Field(description="The version that is meant to serve")
    serving: str = Field(description="The one that does on this worker. It lags while `live` loads, or is damaged")
    previous: str | None = Field(description="The version that a rollback would serve")
    rolled_back: bool = Field(description="Whether `live` is live by a rollback, so that training must beat it")
    rollback_would_stop: list[str] = Field(description="The running experiments that a rollback would stop")
    models: list[ModelVersion]


class LiveReply(BaseModel):
    live: str
    stopped_experiments: dict[str, str] = Field({}, description="Those that the switch stopped, each with the reason")
