"""Times every route, one request at a time, and the client. It works on a copy of a trained home.

    python -m benchmarks.routes HOME [--only TEXT]

The home's items need a `brand` from 0 to 999 and a `category`, as those of benchmarks.commands have.
"""

import argparse
import itertools
import json
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from benchmarks.shop import report
from polyrec import Client
from polyrec.core.home import Home
from polyrec.core.log.reading import open_log
from tests.support.server import serving

SECONDS_EACH, MOST_CALLS = 1.0, 500
LIVE_CHANGES = 10_000
WRITERS = 4
PUBLIC = "key=any"  # a server without keys gives any key in the query the public key's bounds
VISITOR = "pv_" + 32 * "0"
PAGE_OPTIONS = {"filter": {"brand": {"gte": 10}}, "max_per": {"brand": 3}, "fields": ["brand"]}
PAGE_RULES = [
    {"name": "hidden", "hide": {"brand": 11}},
    {"name": "lifted", "boost": {"filter": {"brand": {"lt": 100}}, "by": 0.3}},
]
PLACEMENT = {"name": "page", "public": True, "defaults": PAGE_OPTIONS, "rules": PAGE_RULES}

Request = tuple[str, str, Any]


class Shop:
    def __init__(self, home: Path) -> None:
        with open_log(Home.open(home)) as log:
            rows = log.execute("SELECT user_id, item_id FROM events USING SAMPLE 50000 ROWS (reservoir, 0)").fetchall()
        self._users, self._items = (sorted(set(column) - {None}) for column in zip(*rows, strict=True))
        self._random, self._new = random.Random(0), itertools.count()

    def user(self) -> str:
        return self._random.choice(self._users)

    def items(self, count: int) -> list[str]:
        return self._random.choices(self._items, k=count)

    def new_id(self) -> str:
        return f"new-{next(self._new)}"

    def events(self, count: int) -> dict[str, Any]:
        return {
            "events": [
                {"user_id": self.user(), "item_id": item, "event_id": self.new_id()} for item in self.items(count)
            ]
        }

    def segment_messages(self, count: int) -> list[dict[str, Any]]:
        viewed = {"type": "track", "event": "Product Viewed"}
        return [
            viewed | {"userId": self.user(), "messageId": self.new_id(), "properties": {"product_id": item}}
            for item in self.items(count)
        ]

    def new_items(self, count: int, category: str) -> dict[str, Any]:
        return {
            "items": [
                {"item_id": self.new_id(), "category": category, "brand": self._random.randrange(1000)}
                for _ in range(count)
            ]
        }


def list_requests(shop: Shop, category: str) -> dict[str, Callable[[], Request]]:
    def recommend(body: Any = None, n: int = 50, diversity: float = 0.1) -> Callable[[], Request]:
        return lambda: ("POST", f"/recommend?user_id={shop.user()}&n={n}&lambda={diversity}", body)

    def visitor(events: int) -> Callable[[], Request]:
        return lambda: ("POST", "/recommend?n=50", {"history": shop.items(events)})

    def similar(kind: str) -> Callable[[], Request]:
        return lambda: ("POST", f"/similar?n=50&kind={kind}&item_id={shop.items(1)[0]}", None)

    def page(lists: int) -> Callable[[], Request]:
        def request() -> Request:
            entry = {"user_id": shop.user(), "placement": "page"}
            rails = [{}, {"route": "similar", "item_id": shop.items(1)[0]}, {"route": "trending"}]
            entries = [entry | rails[number % len(rails)] for number in range(lists)]
            return "POST", "/recommend/batch", {"requests": entries, "distinct": True}

        return request

    return {
        "recommend": recommend(),
        "recommend, a page's rules inline": recommend(PAGE_OPTIONS | {"rules": PAGE_RULES}),
        "recommend, a page's rules saved": recommend({"placement": "page"}),
        "recommend, public key": lambda: ("POST", f"/recommend?{PUBLIC}&user_id={VISITOR}&n=50", {"placement": "page"}),
        "recommend, only_seen": recommend({"only_seen": True}),
        **{f"page of {lists} distinct lists of 10": page(lists) for lists in (3, 20)},
        **{f"similar, {kind}": similar(kind) for kind in ("alike", "together")},
        "recommend, n=10": recommend(n=10),
        "recommend, n=500": recommend(n=500),
        "recommend, lambda=2": recommend(diversity=2),
        "recommend, anonymous": lambda: ("POST", "/recommend?n=50", None),
        "recommend, cold": lambda: ("POST", "/recommend?n=50", {"attributes": {"region": "r3"}}),
        **{f"recommend, history of {events}": visitor(events) for events in (10, 1000, 10_000)},
        "recommend, filter 50%": recommend({"filter": {"brand": {"lt": 500}}}),
        "recommend, filter 5%": recommend({"filter": {"brand": {"lt": 50}}}),
        "recommend, filter 1%": recommend({"filter": {"brand": {"lt": 10}}}),
        "recommend, filter 0.01%": recommend({"filter": {"item_id": shop.items(100)}}),
        "recommend, one category": recommend({"filter": {"category": category}}),
        "recommend, a new filter each time": lambda: recommend(
            {"filter": {"brand": {"lt": 200 + 600 * random.random()}}}
        )(),
        "recommend, boost": recommend({"boost": [{"filter": {"brand": {"lt": 100}}, "by": 1}]}),
        "recommend, pin and max_per": recommend({"pin": [{"item_id": shop.items(1)[0]}], "max_per": {"brand": 1}}),
        "recommend, max_per that cannot fill": recommend({"max_per": {"category": 1}}),
        "recommend, muted interest": recommend({"interests": {"0": 0}}),
        "recommend, fields and explain": recommend({"fields": ["brand"], "explain": True}),
        "recommend/batch of 100": lambda: (
            "POST",
            "/recommend/batch",
            {"requests": [{"user_id": shop.user()} for _ in range(100)]},
        ),
        "similar": lambda: ("POST", "/similar?n=50", {"item_ids": shop.items(1)}),
        "trending": lambda: ("POST", "/trending?n=50", None),
        "rank 100": lambda: ("POST", f"/rank?user_id={shop.user()}", {"item_ids": shop.items(100)}),
        "interests": lambda: ("GET", f"/interests?user_id={shop.user()}", None),
        "explain": lambda: ("POST", f"/explain?user_id={shop.user()}&item_id={shop.items(1)[0]}", None),
    }


def other_requests(shop: Shop, category: str) -> dict[str, Callable[[], Request]]:
    def plain(method: str, path: str) -> Callable[[], Request]:
        return lambda: (method, path, None)

    return {
        **{
            f"GET {path}": plain("GET", path) for path in ("/health", "/ready", "/metrics", "/models", "/models/report")
        },
        **{f"GET {path}": plain("GET", path) for path in ("/stats", "/experiments", "/items/search?q=123", "/")},
        **{f"GET {path}": plain("GET", path) for path in ("/key", "/placements", "/items/fields", "/polyrec.js")},
        "PUT /placements": lambda: ("PUT", "/placements", PLACEMENT | {"defaults": {"exclude": [shop.new_id()]}}),
        "PUT /placements, 40 rules": lambda: (
            "PUT",
            "/placements",
            {"name": "large", "rules": [{"name": shop.new_id(), "hide": {"brand": brand}} for brand in range(40)]},
        ),
        "POST /events, public key": lambda: (
            "POST",
            f"/events?{PUBLIC}",
            {"events": [{"user_id": VISITOR, "item_id": shop.items(1)[0]}]},
        ),
        "POST /events/segment, 1": lambda: ("POST", "/events/segment", shop.segment_messages(1)),
        "POST /events/segment, 100": lambda: ("POST", "/events/segment", shop.segment_messages(100)),
        "GET /items": lambda: ("GET", f"/items?item_id={shop.items(1)[0]}", None),
        "GET /users": lambda: ("GET", f"/users?user_id={shop.user()}", None),
        "POST /events, 1": lambda: ("POST", "/events", shop.events(1)),
        "POST /events, 100": lambda: ("POST", "/events", shop.events(100)),
        "PUT /items, 1": lambda: ("PUT", "/items", shop.new_items(1, category)),
        "DELETE /items": lambda: ("DELETE", f"/items?item_id={shop.items(1)[0]}", None),
        "PUT /users": lambda: ("PUT", "/users", {"users": [{"user_id": shop.user(), "region": "r1"}]}),
        "POST /users/merge": lambda: ("POST", "/users/merge", {"from": shop.user(), "into": shop.new_id()}),
        "DELETE /users": lambda: ("DELETE", f"/users?user_id={shop.user()}", None),
    }


class Caller:
    def __init__(self, url: str) -> None:
        self._connection = HTTPConnection(urlsplit(url).netloc)

    def call(self, method: str, path: str, body: Any) -> tuple[float, bytes]:
        text, start = None if body is None else json.dumps(body).encode(), time.perf_counter()
        self._connection.request(method, path, text)
        response = self._connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise SystemExit(f"{method} {path}: {response.status} {content[:200]!r}")
        return time.perf_counter() - start, content

    def measure(self, request: Callable[[], Request]) -> dict[str, float]:
        calls, deadline = [self.call(*request())], time.monotonic() + SECONDS_EACH
        while len(calls) < MOST_CALLS and time.monotonic() < deadline:
            calls.append(self.call(*request()))
        figures = {"median_ms": round(1000 * median(seconds for seconds, _ in calls), 3)}
        if calls[0][1].startswith(b'{"request_id"'):
            figures["shortest"] = min(len(json.loads(content).get("items", ())) for _, content in calls)
        return figures


def event_rate(url: str, shop: Shop) -> float:
    batches = [[shop.events(100) for _ in range(150)] for _ in range(WRITERS)]

    def send(bodies: list[dict[str, Any]]) -> None:
        caller = Caller(url)
        for body in bodies:
            caller.call("POST", "/events", body)

    start = time.perf_counter()
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(send, batches))
    return round(100 * sum(map(len, batches)) / (time.perf_counter() - start))


def client_cost(url: str, shop: Shop, n: int) -> float:
    with Client(url) as client:
        start = time.perf_counter()
        for _ in range(200):
            client.recommend(shop.user(), n=n)
    return round(1000 * (time.perf_counter() - start) / 200, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--only", default="", help="just the requests whose name holds this text")
    args = parser.parse_args()
    shop = Shop(args.home)
    with tempfile.TemporaryDirectory() as scratch, serving(shutil.copytree(args.home, Path(scratch, "home"))) as server:
        caller = Caller(server.url)
        category = json.loads(caller.call("GET", f"/items?item_id={shop.items(1)[0]}", None)[1])["category"]
        caller.call("PUT", "/placements", PLACEMENT)
        caller.call("POST", "/events", {"events": [{"user_id": VISITOR, "item_id": item} for item in shop.items(20)]})
        lists = list_requests(shop, category)
        for name, request in lists.items():
            if args.only in name:
                report(request=name, **caller.measure(request))
        if args.only:
            return
        before = caller.measure(lists["recommend"])["median_ms"]
        for _ in range(LIVE_CHANGES // 1000):
            caller.call("PUT", "/items", shop.new_items(1000, category))
        time.sleep(10)  # until the changes are archived
        caller = Caller(server.url)
        after = caller.measure(lists["recommend"])["median_ms"]
        report(
            request=f"recommend, after {LIVE_CHANGES} new items", median_ms=after, slowdown=round(after / before - 1, 3)
        )
        for name, request in other_requests(shop, category).items():
            report(request=name, **caller.measure(request))
        report(request=f"POST /events, 100 from {WRITERS} writers", events_a_second=event_rate(server.url, shop))
        for n in (10, 500):
            report(request=f"Client.recommend, n={n}", mean_ms=client_cost(server.url, shop, n))


if __name__ == "__main__":
    main()
