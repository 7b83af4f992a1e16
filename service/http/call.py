"""What a route knows of the request that it answers."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import Scope

from polyrec.service.http.access import Role
from polyrec.service.runtime.worker import Worker

_PROCESS_MARK = secrets.token_hex(4)
_RANDOM_DIGITS = 16


def _request_ids() -> Iterator[str]:
    """Unguessable, since an event that quotes one credits that list. One system call makes many."""
    while True:
        digits = secrets.token_hex(256 * _RANDOM_DIGITS)
        for start in range(0, len(digits), _RANDOM_DIGITS):
            yield f"{_PROCESS_MARK}-{digits[start : start + _RANDOM_DIGITS]}"


new_request_id = _request_ids().__next__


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
