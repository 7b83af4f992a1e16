"""Bounds on the work in progress, so that overload gives a quick 503 instead of a growing queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from polyrec.service.http.errors import overloaded

Result = TypeVar("Result")


class Slots:
    """Lends out a limited number and refuses the rest; `with` borrows one. For the event loop only."""

    def __init__(self, limit: int) -> None:
        self._free = limit

    def take(self, count: int) -> None:
        if count > self._free:
            raise overloaded()
        self._free -= count

    def give_back(self, count: int) -> None:
        self._free += count

    def __enter__(self) -> None:
        self.take(1)

    def __exit__(self, *_: object) -> None:
        self.give_back(1)


class BoundedExecutor:
    """Threads for one kind of blocking work, so that a slow kind cannot hold up another."""

    def __init__(self, name: str, threads: int, limit: int) -> None:
        self._executor = ThreadPoolExecutor(threads, name)
        self._slots = Slots(limit)

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        with self._slots:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work, *arguments)

    def close(self) -> None:
        self._executor.shutdown()
