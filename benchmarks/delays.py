"""How long the largest legal requests keep another caller waiting. It works on a copy of a trained home, on Linux.

    python -m benchmarks.delays HOME [--only TEXT]

While each is answered, a second caller asks for plain lists in a loop. `wait_ms` is its longest wait, and `busy_ms` the
most CPU time that the worker spent during one wait, which a busy machine distorts less. Each figure is the median of
three runs, with filters that the worker has not seen. The home is as for benchmarks.routes.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import Request as HttpRequest
from urllib.request import urlopen

from benchmarks.routes import Caller, Request, Shop
from benchmarks.shop import report
from polyrec.core.schema.batch import MAX_BATCH, MAX_DISTINCT_LISTS
from polyrec.core.schema.lists import MAX_HISTORY, MAX_IDS, MAX_N, MAX_RULES
from polyrec.core.schema.work import MAX_CONDITIONS
from polyrec.core.schema.writes import MAX_WRITE_BATCH
from tests.support.server import Server, serving

RUNS = 3


def largest_requests(shop: Shop) -> dict[str, Callable[[], Request]]:
    def new_filter() -> dict[str, Any]:
        return {"brand": {"lt": 100 + 800 * random.random()}}

    def boosts() -> dict[str, Any]:
        return {"boost": [{"filter": new_filter(), "by": 1} for _ in range(MAX_RULES)]}

    def caps() -> dict[str, Any]:
        return {"max_per": dict.fromkeys(["brand", "category", "price", *map(str, range(MAX_RULES - 3))], 1)}

    def hides(count: int) -> list[dict[str, Any]]:
        return [{"name": shop.new_id(), "hide": {"brand": {"gt": 990 + random.random()}}} for _ in range(count)]

    def one(path: str, body: Callable[[], Any], method: str = "POST") -> Callable[[], Request]:
        return lambda: (method, path.format(user=shop.user(), item=shop.items(1)[0]), body())

    def batch(count: int, entry: Callable[[], dict[str, Any]], **fields: Any) -> Callable[[], Request]:
        def body() -> dict[str, Any]:
            return {"requests": [{"user_id": shop.user()} | entry() for _ in range(count)]} | fields

        return one("/recommend/batch", body)

    longest = f"/recommend?user_id={{user}}&n={MAX_N}"
    return {
        "the longest list, with fields and reasons": one(longest, lambda: {"fields": ["price"], "explain": True}),
        "the longest history": one(longest, lambda: {"history": shop.items(MAX_HISTORY)}),
        "the most exclusions": one(longest, lambda: {"exclude": shop.items(MAX_IDS)}),
        "the most values in a filter": one(longest, lambda: {"filter": {"item_id": {"not": shop.items(MAX_IDS)}}}),
        "the most conditions": one(longest, lambda: {"rules": hides(MAX_CONDITIONS)}),
        "the most boosts": one(longest, boosts),
        "the most caps": one(longest, caps),
        "the most pins": one(longest, lambda: {"pin": [{"item_id": item} for item in shop.items(MAX_N)]}),
        "the largest basket": one(f"/similar?n={MAX_N}", lambda: {"item_ids": shop.items(MAX_IDS)}),
        "the largest rank": one("/rank?user_id={user}", lambda: {"item_ids": shop.items(MAX_IDS)}),
        "explain, with the most boosts": one(f"/explain?user_id={{user}}&item_id={{item}}&n={MAX_N}", boosts),
        "a batch with the most boosts and caps": batch(8, lambda: boosts() | caps()),
        "a batch of the most lists": batch(MAX_BATCH, lambda: {"n": 100}),
        "a page of the longest lists": batch(MAX_DISTINCT_LISTS, lambda: {"n": MAX_N}, distinct=True),
        "the most events": one("/events", lambda: shop.events(MAX_WRITE_BATCH)),
        "the most Segment messages": one("/events/segment", lambda: shop.segment_messages(MAX_WRITE_BATCH)),
        "the most items": one("/items", lambda: shop.new_items(MAX_WRITE_BATCH, "c1"), "PUT"),
        "the most rules saved": one("/placements", lambda: {"name": "x", "rules": hides(MAX_CONDITIONS)}, "PUT"),
    }


def longest_wait(server: Server, shop: Shop, request: Request) -> tuple[float, float]:
    method, path, body = request
    sent = HttpRequest(server.url + path, json.dumps(body).encode(), method=method)
    worker_clock = ~server.process.pid << 3 | 2  # what clock_getcpuclockid gives, which Python lacks
    other, waits = Caller(server.url), []
    with ThreadPoolExecutor(1) as thread:
        answered = thread.submit(lambda: urlopen(sent).read())
        while not waits or not answered.done():
            before = time.clock_gettime(worker_clock)
            seconds, _ = other.call("POST", f"/recommend?user_id={shop.user()}", None)
            waits.append((seconds, time.clock_gettime(worker_clock) - before))
        answered.result()
    return max(seconds for seconds, _ in waits), max(busy for _, busy in waits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--only", default="", help="just the requests whose name holds this text")
    args = parser.parse_args()
    shop = Shop(args.home)
    with tempfile.TemporaryDirectory() as scratch, serving(shutil.copytree(args.home, Path(scratch, "home"))) as server:
        for name, request in largest_requests(shop).items():
            if args.only in name:
                waits, busy = zip(*(longest_wait(server, shop, request()) for _ in range(RUNS)), strict=True)
                report(request=name, wait_ms=round(1000 * median(waits)), busy_ms=round(1000 * median(busy)))


if __name__ == "__main__":
    main()
