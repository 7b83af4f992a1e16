"""The two clients. They differ only in how they wait."""

from asyncio import sleep as sleep_async
from itertools import count
from time import sleep
from typing import Any, Self

import httpx

from polyrec.client.operations import Operation, Outcome, Reply
from polyrec.client.routes import Routes

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_TIMEOUT_SECONDS = 10.0
DEFAULT_RETRIES = 2


class Client(Routes):
    """Calls a polyrec server. Make one and share it between threads; close it, or use it in a `with` block.

    `timeout` is in seconds, for each attempt. Other keywords, such as `verify` or `proxy`, go to `httpx.Client`.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        key: str | None = None,
        timeout: float | httpx.Timeout = DEFAULT_TIMEOUT_SECONDS,
        retries: int = DEFAULT_RETRIES,
        **httpx_options: Any,
    ) -> None:
        self._http = httpx.Client(base_url=url, timeout=timeout, **httpx_options)
        self._http.headers.update(_authorization(key))
        self._retries = retries

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, operation: Operation[Reply]) -> Reply:
        request = operation.request(self._http)
        for retried in count():
            try:
                outcome: Outcome = self._http.send(request)
            except httpx.RequestError as error:
                outcome = error
            if (pause := operation.pause_before_retry(outcome, retried, self._retries)) is None:
                break
            sleep(pause)
        return operation.result(outcome)


class AsyncClient(Routes):
    """`Client` for asyncio: the same arguments and methods, awaited. Close it, or use it in an `async with` block."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        key: str | None = None,
        timeout: float | httpx.Timeout = DEFAULT_TIMEOUT_SECONDS,
        retries: int = DEFAULT_RETRIES,
        **httpx_options: Any,
    ) -> None:
        self._http = httpx.AsyncClient(base_url=url, timeout=timeout, **httpx_options)
        self._http.headers.update(_authorization(key))
        self._retries = retries

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _send(self, operation: Operation[Reply]) -> Reply:
        request = operation.request(self._http)
        for retried in count():
            try:
                outcome: Outcome = await self._http.send(request)
            except httpx.RequestError as error:
                outcome = error
            if (pause := operation.pause_before_retry(outcome, retried, self._retries)) is None:
                break
            await sleep_async(pause)
        return operation.result(outcome)


def _authorization(key: str | None) -> dict[str, str]:
    # A key read from a file ends in a line break, and httpx would refuse it with a message that quotes the key.
    return {"Authorization": f"Bearer {key.strip()}"} if key and key.strip() else {}
