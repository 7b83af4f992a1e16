"""The Python client. It imports only httpx and pydantic."""

from polyrec.client.clients import AsyncClient, Client
from polyrec.client.errors import ApiError, NoReplyError
from polyrec.core.errors import PolyrecError

__all__ = ["ApiError", "AsyncClient", "Client", "NoReplyError", "PolyrecError"]
