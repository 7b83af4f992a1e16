"""A home with analytics and its routes but no model, where a test says which lists were served and when."""

import itertools
import time
from datetime import UTC, datetime

import numpy as np
import orjson
from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.testclient import TestClient

from polyrec.core.errors import PolyrecError
from polyrec.core.events import make_event
from polyrec.core.home import Home
from polyrec.core.impressions.files import INCOMING, KEPT, list_files, read_lists
from polyrec.core.records import ItemChanges, key_of
from polyrec.core.schema.analytics import Experiment
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.core.syncing.sync import sync
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.service.analytics.facade import Analytics
from polyrec.service.analytics.recording import write_served
from polyrec.service.analytics.routes import build_router
from polyrec.service.http.errors import as_request_error

LISTED_ITEMS = 200
TWO_VARIANTS = [{"name": "a"}, {"name": "b", "lambda": 0.3}]


def keys_of(items):
    return np.array([key_of(item) for item in items], np.uint64).tobytes()


def error_reply(_, error):
    error = as_request_error(error, "test")
    return Response(error.as_json(), error.status)


class ShopFloor:
    def __init__(self, path, **settings):
        self.home = Home.create(path)
        self.settings = Settings(**settings)
        self.store = open_store(self.home, self.settings)
        self.catalogue = Catalogue()
        self.add_new_items({"item_id": f"item-{number}", "price": number} for number in range(LISTED_ITEMS))
        self.catalogue.arrays.is_new[:] = False
        self.analytics = self.new_worker()
        app = FastAPI(exception_handlers=dict.fromkeys((PolyrecError, RequestValidationError), error_reply))
        app.include_router(build_router(self.analytics))
        self.http = TestClient(app)
        self._numbers = itertools.count()
        self._served = []

    def new_worker(self):
        return Analytics(self.home, self.settings, self.store, lambda: self.catalogue)

    def add_new_items(self, records):
        self.catalogue.apply(ItemChanges(self.catalogue.revision + 1, list(map(orjson.dumps, records)), True))

    def users_of(self, variant, count, prefix="u"):
        users = (f"{prefix}{number}" for number in itertools.count())
        return list(itertools.islice((u for u in users if self.analytics.assign(u, "home").variant == variant), count))

    def serve(self, user, items=("x",), *, ago=10, placement="home", strategy="history", degraded=False, seconds=0.001):
        request_id = f"request-{next(self._numbers)}"
        kind = (placement, "v1", strategy, degraded, self.analytics.assign(user, placement))
        self._served.append((time.time() - ago, request_id, user, seconds, keys_of(items), kind))
        return request_id

    def flush(self):
        if self._served:
            write_served(self.home, self._served)
        self._served = []

    def post(self, *events):
        """Each is a dict of make_event's arguments, with `ago` for its time."""
        made = [make_event(timestamp_ms=int((time.time() - event.pop("ago", 0)) * 1000), **event) for event in events]
        self.store.add_events(made)
        sync(self.home, self.store)

    def merge(self, visitor, user):
        self.store.merge_users(visitor, user)
        sync(self.home, self.store)

    def roll_up(self):
        self.flush()
        self.analytics.roll_up()

    def stats(self, **query):
        self.flush()
        reply = self.http.get("/stats", params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def total(self, **query):
        return self.stats(**query)["totals"][0]

    def start(self, name="test", variants=TWO_VARIANTS, **fields):
        return self.http.post("/experiments", json={"name": name, "variants": variants, **fields})

    def start_earlier(self, seconds=1000, variants=TWO_VARIANTS, **fields):
        """An experiment that has run for a while."""
        started_at = datetime.fromtimestamp(time.time() - seconds, UTC)
        experiment = Experiment(name="test", variants=variants, started_at=started_at, **fields)
        (self.home.path / "experiments.json").write_text(f"[{experiment.model_dump_json()}]")
        self.analytics.load_experiments()

    def figures(self, metric):
        self.roll_up()
        return [result["metrics"][metric]["value"] for result in self.report()["results"]]

    def report(self):
        self.flush()
        return self.http.get("/experiments").json()["experiments"][0]

    def stored(self, column):
        files = list_files(self.home, KEPT) + list_files(self.home, INCOMING)
        return [value for file in files for value in read_lists(file.path)[column].to_pylist()]
