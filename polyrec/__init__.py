"""A self-hosted, two-stage, multi-interest recommendation service."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["ApiError", "AsyncClient", "Client", "NoReplyError", "PolyrecError"]

# ONNX Runtime reports to Microsoft unless it finds this when it loads. Every way into polyrec passes here first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from polyrec.client import ApiError, AsyncClient, Client, NoReplyError, PolyrecError
else:

    def __getattr__(name: str) -> type:
        """Loads the client on first use, so that the command line does not wait for httpx and pydantic."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("polyrec.client"), name)
