"""Reads requests' bodies, within limits of size, time and total memory."""

import asyncio
from functools import cached_property
from time import monotonic

from starlette.types import Receive

from polyrec.service.http.errors import RequestError
from polyrec.service.runtime.limits import Slots

MAX_BODY_BYTES = 8 * 2**20
MAX_BYTES_IN_PROGRESS = 64 * 2**20
MAX_BODY_SECONDS = 30
SWEEP_SECONDS = 1


class BodyReader:
    """One timer watches all the bodies. `asyncio.timeout` for each would add half to the cost of a request."""

    def __init__(self) -> None:
        self._room = Slots(MAX_BYTES_IN_PROGRESS)
        self._started: dict[asyncio.Task, float] = {}
        self._sweep: asyncio.TimerHandle | None = None

    async def read(self, receive: Receive, declared_size: int, limit: int) -> bytes:
        """The caller releases the body when it is done with it."""
        _check_size(declared_size, limit)
        task, body = asyncio.current_task(self._loop), bytearray()
        assert task is not None
        self._started[task] = monotonic()
        self._sweep = self._sweep or self._loop.call_later(SWEEP_SECONDS, self._cancel_overdue)
        try:
            while (message := await receive())["type"] == "http.request":
                _check_size(len(body) + len(message["body"]), limit)
                self._room.take(len(message["body"]))
                body += message["body"]
                if not message["more_body"]:
                    whole, body = bytes(body), bytearray()
                    return whole
            raise RequestError(400, "The connection closed before the body ended. Send the request again.")
        except asyncio.CancelledError:
            if task in self._started or task.uncancel():  # someone else cancelled it
                raise
            raise RequestError(
                408, f"The body took over {MAX_BODY_SECONDS} seconds to arrive. Send it again."
            ) from None
        finally:
            self._started.pop(task, None)
            self._room.give_back(len(body))

    def release(self, body: bytes) -> None:
        self._room.give_back(len(body))

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def _cancel_overdue(self) -> None:
        for task, started in list(self._started.items()):
            if monotonic() - started > MAX_BODY_SECONDS:
                del self._started[task]
                task.cancel()
        self._sweep = self._loop.call_later(SWEEP_SECONDS, self._cancel_overdue) if self._started else None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        shown = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise RequestError(413, f"The body is larger than {shown}. Split it into several requests.")
