"""What GET /key gives."""

from typing import Literal

from pydantic import BaseModel, Field


class KeyReply(BaseModel):
    role: Literal["none", "public", "monitor", "read", "write", "admin"]
    open: bool = Field(description="The server has no keys, so every route is open")
