"""A year in miniature: a full feed each day, a catalogue that turns over, live traffic and retraining."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.faults import processes
from benchmarks.faults.audit import audit
from benchmarks.faults.load import new_event
from benchmarks.faults.rig import QUICK_TRAINING, Outcome, Rig, Service
from benchmarks.shop import cost_of
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from tests.support.server import polyrec
from tests.support.shops import write_table
from tests.support.state import Site

TURNOVER = 0.003  # of the items each day, so about all of them in a year
DESCRIPTION_WORDS = 500  # about 4,000 characters
EVENTS_PER_DAY, LISTS_PER_DAY = 100, 10
MEASURED_DAYS, MEASURED_LISTS = 3, 1_000
MOST_GROWTH = 1.5
MOST_BYTES_PER_EVENT = 300
COPIES_OF_A_RECORD = 3  # in the store, and up to twice in the log between two foldings


class Year:
    def __init__(self, rig: Rig, service: Service, site: Site) -> None:
        self._rig, self._service, self._site = rig, service, site
        self._words = [rig.random.randbytes(rig.random.randint(2, 5)).hex() for _ in range(5_000)]
        self.items = [self._described(json.loads(record)) for record in site.store.items_since(0).records]
        self._kinds = [item["category"] for item in self.items]
        self.items += (self._new_item() for _ in range(rig.flags.feed_items - len(self.items)))
        self.events: list[dict[str, str]] = []
        self.feed_bytes = self.new_item_bytes = 0

    def feed(self, day: int) -> list[dict[str, Any]]:
        """Every row differs from yesterday's, in its stock alone."""
        for _ in range(round(TURNOVER * len(self.items))):
            self.items[self._rig.random.randrange(len(self.items))] = item = self._new_item()
            self.new_item_bytes += len(json.dumps(item))
        self.feed_bytes += len(self.items) * len(json.dumps(self.items[0]))
        return [item | {"stock": (day + number) % 50} for number, item in enumerate(self.items)]

    def pass_day(self, day: int, measured: bool = False) -> dict[str, float]:
        """Only a measured day's import is a command of its own, since starting one takes longer than importing."""
        home, cost = self._service.home.path, {}
        if measured:
            file = write_table(home.with_name("items.csv"), self.feed(day))
            cost = cost_of("import", "--home", home, "--items", file, "--full")
        else:
            self._site.load(items=self.feed(day), full=True)
        chosen = self._rig.random.choices(self.items, k=EVENTS_PER_DAY)
        self.events += (events := [new_event(item["item_id"], self._rig.shop.user()) for item in chosen])
        self._service.api.post("/events", json={"events": events}).raise_for_status()
        self._ask(LISTS_PER_DAY)
        return cost

    def measure(self, days: range) -> dict[str, float]:
        costs = [self.pass_day(day, measured=True) for day in days]
        time.sleep(3)  # for the worker to take in the last feed
        self._ask(MEASURED_LISTS // 10)
        before = processes.cpu_seconds(self._service.process.pid)
        self._ask(MEASURED_LISTS)
        used = processes.cpu_seconds(self._service.process.pid) - before
        return {
            "import_cpu_s": median(cost["cpu_seconds"] for cost in costs),
            "import_mb": max(cost["peak_megabytes"] for cost in costs),
            "list_cpu_ms": round(1000 * used / MEASURED_LISTS, 3),
        }

    def train(self) -> None:
        """The events are random, so the gate has no say."""
        home, registry = self._service.home, Registry(self._service.home)
        polyrec("train", "--home", home.path, *QUICK_TRAINING, check=False)
        registry.promote(version := registry.versions()[-1])
        while self._service.api.get("/ready").json()["model_version"] != version:
            time.sleep(0.1)

    def data_bytes(self) -> int:
        """Models and impressions have limits of their own."""
        self._site.store.backend.scrub(())  # empties SQLite's write-ahead file
        home = self._service.home
        return sum(map(_size, [*home.log_dir.iterdir(), *home.path.glob("store.sqlite*")]))

    def _ask(self, lists: int) -> None:
        for _ in range(lists):
            reply = self._service.api.post("/recommend", params={"user_id": self._rig.shop.user()})
            assert len(reply.raise_for_status().json()["items"]) == 10

    def _new_item(self) -> dict[str, Any]:
        return self._described({"item_id": self._rig.shop.new_id(), "category": self._rig.random.choice(self._kinds)})

    def _described(self, item: dict[str, Any]) -> dict[str, Any]:
        words = self._rig.random.choices(self._words, k=DESCRIPTION_WORDS)
        texts = {"title": item.get("title", " ".join(words[:3])), "description": " ".join(words)}
        return {"item_id": item["item_id"], "category": item.get("category", "")} | texts


def run(rig: Rig) -> Iterator[Outcome]:
    with rig.service() as service, (site := Site(service.home, Settings())).store:
        year, last_days = Year(rig, service, site), range(rig.flags.days - MEASURED_DAYS, rig.flags.days)
        year.pass_day(0)
        year.train()
        first = year.measure(range(1, 1 + MEASURED_DAYS))
        first_bytes = year.data_bytes()
        for day in range(1 + MEASURED_DAYS, last_days.start):
            year.pass_day(day)
            if day % rig.flags.days_between_trainings == 0:
                year.train()
        last = year.measure(last_days)
        growth = year.data_bytes() - first_bytes
        figures, promises = audit(service.home, year.events)
        explained = MOST_BYTES_PER_EVENT * len(year.events) + COPIES_OF_A_RECORD * year.new_item_bytes
        sizes = {"first": first_bytes, "growth": growth, "feeds": year.feed_bytes, "new_items": year.new_item_bytes}
        yield Outcome(
            f"{rig.flags.days} feeds of {len(year.items):,} items",
            {"first": first, "last": last, "megabytes": {name: round(size / 1e6, 1) for name, size in sizes.items()}}
            | figures
            | {"errors": service.errors()},
            promises
            | {f"{name} ends within 1.5 times its start": last[name] <= MOST_GROWTH * first[name] for name in first}
            | {
                "the home grows with its events and new items, not its feeds": growth < explained + first_bytes / 2,
                "the service logs no error": not service.errors(),
            },
        )


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # swept meanwhile
        return 0
