"""What a route knows of the request that it answers."""

import itertools
import secrets
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import Scope

from polyrec.service.http.access import Role
from polyrec.service.runtime.worker import Worker

_PROCESS_MARK = secrets.token_hex(8)
_numbers = itertools.count()


def new_request_id() -> str:
    return f"{_PROCESS_MARK}-{next(_numbers)}"


@dataclass(slots=True)
class Call:
    worker: Worker
    role: Role
    request_id: str
    started: float  # by time.perf_counter
    scope: Scope


async def current_call(request: Request) -> Call:
    return request.scope["polyrec.call"]


ThisCall = Annotated[Call, Depends(current_call)]
