"""A served demo shop, as its site would call it."""

from contextlib import contextmanager

import httpx

from tests.service.calls import ok
from tests.support.server import serving

KEYS = {"POLYREC_READ_KEY": "read-secret", "POLYREC_ADMIN_KEY": "admin-secret"}
READER = {"authorization": "Bearer read-secret"}
ADMIN = {"authorization": "Bearer admin-secret"}
LIST_ROUTES = ("/recommend", "/similar", "/trending", "/rank")
_QUERY_FIELDS = ("user_id", "item_id", "n", "lambda", "kind")


def shelf(number):
    """The ids of one of the demo shop's categories."""
    return [f"p{50 * number + place:04}" for place in range(1, 51)]


COFFEE, RUNNING, YOGA, AUDIO = map(shelf, (0, 2, 5, 7))


def ids_of(items):
    return [item["item_id"] for item in items]


class Shop:
    def __init__(self, home, api):
        self.home, self.api = home, api

    def ask(self, route="/recommend", headers=None, **request):
        """Takes the query's and the body's fields together, as a batch entry does."""
        query = {name: request.pop(name) for name in _QUERY_FIELDS if name in request}
        return ok(self.api.post(route, params=query, json=request, headers=headers))

    def items(self, route="/recommend", **request):
        return self.ask(route, **request)["items"]

    def ids(self, route="/recommend", **request):
        return ids_of(self.items(route, **request))

    def batch(self, requests, **fields):
        return ok(self.api.post("/recommend/batch", json={"requests": requests, **fields}))["results"]

    def put(self, *items):
        ok(self.api.put("/items", json={"items": items}))

    def withdraw(self, item_id):
        ok(self.api.delete("/items", params={"item_id": item_id}))

    def send(self, *events):
        ok(self.api.post("/events", json={"events": events}))

    def view(self, user_id, item_ids):
        self.send(*({"user_id": user_id, "item_id": item_id, "type": "view"} for item_id in item_ids))


@contextmanager
def open_shop(home, env=None):
    with (
        serving(home, env=KEYS | (env or {})) as server,
        httpx.Client(base_url=server.url, headers=ADMIN, timeout=60) as api,
    ):
        yield Shop(home, api)
