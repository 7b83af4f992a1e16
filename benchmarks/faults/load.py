"""Steady, light traffic: callers who ask for lists, and callers who send events until they are acknowledged."""

import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import httpx

from benchmarks.faults.rig import local_client
from benchmarks.routes import Shop
from tests.support.redis import wait_until

PAUSE_SECONDS = 0.02
WRITTEN_USERS = 500
EVENTS_PER_WRITE = 5
LAST_RETRY_SECONDS = 30
NO_REPLY = 0


class Answer(NamedTuple):
    began: float  # by time.monotonic
    seconds: float
    status: int
    asked: Any
    body: Any

    @property
    def degraded(self) -> bool:
        return self.status == 200 and self.body["degraded"]


def send(client: httpx.Client, path: str, asked: Any = None, **request: Any) -> Answer:
    began = time.monotonic()
    try:
        reply = client.post(path, **request)
    except httpx.TransportError:
        return Answer(began, time.monotonic() - began, NO_REPLY, asked, None)
    return Answer(began, time.monotonic() - began, reply.status_code, asked, reply.json())


class Load:
    """Runs while its `with` block does. Each address gets two callers of each kind."""

    def __init__(self, shop: Shop, urls: Sequence[str], writing: bool = True) -> None:
        self.lists: list[Answer] = []  # `asked` is the user
        self.writes: list[Answer] = []  # every attempt; `asked` is the events
        self._shop, self._urls = shop, urls
        self._steps = [self._ask, *([self._write] if writing else [])]
        self._give_up_at = float("inf")
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(2 * len(urls) * len(self._steps))
        self._callers: list[Future[None]] = []

    def __enter__(self) -> Self:
        for url in 2 * list(self._urls):
            self._callers += [self._threads.submit(self._repeat, step, url) for step in self._steps]
        return self

    def __exit__(self, *_: object) -> None:
        self._give_up_at = time.monotonic() + LAST_RETRY_SECONDS
        self._stopping.set()
        self._threads.shutdown()
        for caller in self._callers:
            caller.result()

    def acknowledged(self) -> list[dict[str, str]]:
        return [event for write in self.writes if write.status == 200 for event in write.asked]

    def wait_until_healthy(self) -> float:
        """Gives the seconds until both a write and a list that is not degraded have succeeded."""
        began, lists, writes = time.monotonic(), len(self.lists), len(self.writes)
        wait_until(lambda: any(a.began > began and a.status == 200 for a in self.writes[writes:]), 120)
        wait_until(lambda: any(a.began > began and a.status == 200 and not a.degraded for a in self.lists[lists:]))
        return round(time.monotonic() - began, 2)

    def figures(self) -> dict[str, Any]:
        return {
            "lists": len(self.lists),
            "failed_lists": sum(answer.status != 200 for answer in self.lists),
            "degraded_lists": sum(answer.degraded for answer in self.lists),
            "slowest_list_ms": slowest_ms(self.lists),
            "failed_writes": sum(answer.status != 200 for answer in self.writes),
            "slowest_write_ms": slowest_ms(self.writes),
        }

    def statuses(self) -> set[int]:
        return {answer.status for answer in self.lists + self.writes}

    def _repeat(self, step: Callable[[httpx.Client], None], url: str) -> None:
        with local_client(url) as client:
            while not self._stopping.wait(PAUSE_SECONDS):
                step(client)

    def _ask(self, client: httpx.Client) -> None:
        user = self._shop.user()
        self.lists.append(send(client, "/recommend", user, params={"user_id": user}))

    def _write(self, client: httpx.Client) -> None:
        events = [new_event(item) for item in self._shop.items(EVENTS_PER_WRITE)]
        while time.monotonic() < self._give_up_at:
            self.writes.append(answer := send(client, "/events", events, json={"events": events}))
            if answer.status == 200:
                return
            time.sleep(PAUSE_SECONDS)


def new_event(item_id: str, user_id: str | None = None) -> dict[str, str]:
    name = uuid.uuid4()
    return {"user_id": user_id or f"load-{name.int % WRITTEN_USERS}", "item_id": item_id, "event_id": name.hex}


def slowest_ms(answers: Sequence[Answer]) -> int:
    return round(1000 * max((answer.seconds for answer in answers), default=0))
