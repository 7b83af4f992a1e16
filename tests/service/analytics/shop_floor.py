"""A home with analytics and its routes but no model, where a test says which lists were served and when."""

import itertools
import time

import numpy as np
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.testclient import TestClient

from polyrec.core.errors import PolyrecError
from polyrec.core.events import make_event
from polyrec.core.home import Home
from polyrec.core.impressions.files import INCOMING, KEPT, list_files, read_lists
from polyrec.core.records import key_of
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.core.syncing.upkeep import sync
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
    return JSONResponse(error.reply().model_dump(), error.status)


class ShopFloor:
    def __init__(self, path, **settings):
        self.home = Home.create(path)
        self.settings = Settings(**settings)
        self.analytics = Analytics(self.home, self.settings)
        app = FastAPI(exception_handlers=dict.fromkeys((PolyrecError, RequestValidationError), error_reply))
        app.include_router(build_router(self.analytics, lambda: LISTED_ITEMS))
        self.http = TestClient(app)
        self._numbers = itertools.count()
        self._served = []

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
        with open_store(self.home, self.settings) as store:
            store.add_events(made)
            sync(self.home, store)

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

    def report(self):
        self.flush()
        return self.http.get("/experiments").json()["experiments"][0]

    def stored(self, column):
        files = list_files(self.home, KEPT) + list_files(self.home, INCOMING)
        return [value for file in files for value in read_lists(file.path)[column].to_pylist()]
