"""A worker's memory over many requests, and what a second worker adds."""

import itertools
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from statistics import median
from typing import Any
from urllib.parse import urlencode, urlsplit

from benchmarks.faults import processes
from benchmarks.faults.load import new_event
from benchmarks.faults.rig import Outcome, Rig, Service

SAMPLES = 20
CALLERS = 16
MOST_GROWTH_MEGABYTES = 30
MOST_ADDED_MEGABYTES = 300
WARMING_REQUESTS = 20_000
# What the worker has allocated or written. Pages of mapped files are the kernel's to share and to drop.
OWN = "Anonymous"


def run(rig: Rig) -> Iterator[Outcome]:
    with rig.service() as service:
        failed, samples = 0, []
        for _ in range(SAMPLES):
            failed += _send(rig, service, rig.flags.requests // SAMPLES)
            samples.append(processes.megabytes(service.process.pid, OWN))
    # The first quarter fills caches, and a median evens out the archiving's passing needs.
    quarter = SAMPLES // 4
    growth = round(median(samples[-quarter:]) - median(samples[quarter : 2 * quarter]), 1)
    yield Outcome(
        "one worker",
        {"requests": rig.flags.requests, "failed": failed, "growth_mb": growth, "own_mb": samples},
        {"no request fails": not failed, "memory is flat": growth < MOST_GROWTH_MEGABYTES},
    )

    with rig.service(workers=2) as service:
        failed = _send(rig, service, min(rig.flags.requests, WARMING_REQUESTS))
        own = sorted(processes.megabytes(pid, OWN) for pid in service.workers())
        resident = sorted(processes.megabytes(pid, "Rss") for pid in service.workers())
        items = next(model["items"] for model in service.api.get("/models").json()["models"] if model["live"])
    # One worker archives and counts for all, as the only one would. What a further worker adds is the smaller figure.
    yield Outcome(
        "two workers",
        {"items": items, "failed": failed, "own_mb": own, "resident_mb": resident},
        {"no request fails": not failed, "a second worker adds under 300 MB": own[0] < MOST_ADDED_MEGABYTES},
    )


def _send(rig: Rig, service: Service, requests: int) -> int:
    """As fast as they are answered. Gives the number that failed."""

    def call(count: int) -> int:
        failed = 0
        with closing(HTTPConnection(urlsplit(service.url).netloc, timeout=60)) as connection:
            for path, body in itertools.islice(_mixture(rig), count):
                connection.request("POST", path, body and json.dumps(body).encode())
                with connection.getresponse() as reply:
                    reply.read()
                    failed += reply.status != 200
        return failed

    with ThreadPoolExecutor(CALLERS) as callers:
        return sum(callers.map(call, [len(range(caller, requests, CALLERS)) for caller in range(CALLERS)]))


def _mixture(rig: Rig) -> Iterator[tuple[str, Any]]:
    """Mostly plain lists. The rest bring ever new users, filters and placements, which a cache could hoard."""
    shop = rig.shop
    while True:
        for _ in range(15):
            yield f"/recommend?{urlencode({'user_id': shop.user()})}", None
        yield "/events", {"events": [new_event(*shop.items(1), shop.user())]}
        yield "/similar", {"item_ids": shop.items(2)}
        yield f"/recommend?user_id={shop.new_id()}", {"history": shop.items(20), "context": {"page": shop.new_id()}}
        yield "/recommend", {"history": shop.items(3), "filter": {"item_id": {"not": shop.items(2)}}}
        yield "/trending", {"placement": shop.new_id()}
