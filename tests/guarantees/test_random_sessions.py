"""Seeded runs of writes and requests through HTTP, with every list held against the oracle."""

import csv
import itertools
import os
from contextlib import nullcontext

import pytest

from tests.guarantees.draws import PLACEMENTS, Draws
from tests.guarantees.oracle import Oracle, is_listed
from tests.guarantees.shop import LIST_ROUTES, ids_of, open_shop
from tests.service.calls import ok
from tests.support.redis import running_redis, wait_until

# For a longer search: GUARANTEES_STEPS=20000 GUARANTEES_SEED=5 pytest tests/guarantees/test_random_sessions.py
STEPS = int(os.environ.get("GUARANTEES_STEPS", 300))
SEED = os.environ.get("GUARANTEES_SEED", "0")


class Session:
    def __init__(self, shop, oracle, draws):
        self.shop, self.oracle, self.draws = shop, oracle, draws
        self.users = ["u1", "u2", "007", "7", "a/b c:d"]
        self.visitors = (f"visitor{number}" for number in itertools.count())
        self.oracle.events.update({user_id: self.stored_events(user_id) for user_id in self.users})

    def run(self, steps):
        weights = {
            self.change_items: 18,
            self.withdraw: 2,
            self.send_events: 12,
            self.log_in: 2,
            self.erase: 1,
            self.save_placement: 8,
            self.read_pages: 50,
            self.read_batch: 5,
            self.explain: 10,
        }
        for step in self.draws.choices(list(weights), list(weights.values()), k=steps):
            step()

    def stored_events(self, user_id):
        response = self.shop.api.get("/users", params={"user_id": user_id})
        return [] if response.status_code == 404 else ok(response)["history"]

    def request(self, route):
        return self.draws.request(route, self.draws.choice([*self.users, "", "stranger"]))

    def change_items(self):
        patches = self.draws.some(self.draws.patch, 6)
        self.shop.put(*patches)
        for patch in patches:
            self.oracle.put(patch)

    def withdraw(self):
        if (item_id := self.draws.item_id()) in self.oracle.items:
            self.shop.withdraw(item_id)
            self.oracle.put({"item_id": item_id, "available": False})

    def send_events(self, user_id=None):
        user_id, events = user_id or self.draws.choice(self.users), self.draws.some(self.draws.event, 3)
        events = [event | {"user_id": user_id, "event_id": self.draws.randbytes(8).hex()} for event in events]
        self.shop.send(*events, events[0])
        self.oracle.events[user_id] += events
        self.check_history(user_id)

    def log_in(self):
        visitor, user_id = next(self.visitors), self.draws.choice(self.users)
        self.send_events(visitor)
        ok(self.shop.api.post("/users/merge", json={"from": visitor, "into": user_id}))
        self.oracle.events[user_id] += self.oracle.events.pop(visitor)
        self.check_history(user_id)
        self.check_history(visitor)

    def erase(self):
        user_id = self.draws.choice(self.users)
        ok(self.shop.api.delete("/users", params={"user_id": user_id}))
        self.oracle.events[user_id] = []
        for each in self.users:
            self.check_history(each)
        assert self.shop.ask(user_id=user_id)["strategy"] == "popular"

    def save_placement(self):
        """A rule on a field or an id that the catalogue lacks is refused, and then the earlier rules stay."""
        name, rules = self.draws.choice(PLACEMENTS), self.draws.rules()
        response = self.shop.api.put("/placements", json={"name": name, "rules": rules})
        if response.status_code != 422 or not response.json()["error"]["field"].startswith("rules["):
            ok(response)
            self.oracle.placements[name] = rules

    def check_history(self, user_id):
        assert sorted(ids_of(self.stored_events(user_id))) == sorted(ids_of(self.oracle.events[user_id]))

    def read_pages(self):
        """The catalogue may change between two pages, unless interests are steered: that would move them."""
        route = self.draws.choice(["/recommend", *LIST_ROUTES])
        request, served = self.request(route), []
        muted = self.steer(route, request) if self.draws.random() < 0.25 else []
        for _ in range(self.draws.choice([1, 1, 2, 4])):
            reply = self.shop.ask(route, **request)
            self.check(route, request, reply, muted, served)
            if not reply["next_cursor"]:
                break
            request["cursor"], served = reply["next_cursor"], served + ids_of(reply["items"])
            if "interests" not in request and self.draws.random() < 0.3:
                self.change_items()

    def steer(self, route, request):
        """Adds weights to the request, and gives the items that they mute, by each one's interest without them."""
        names = "user_id", "history", "attributes", "item_ids", "placement"
        taste = {name: request[name] for name in names if name in request} | ({"n": 500} if "n" in request else {})
        eligible, nearest = sorted(self.oracle.eligible(route, request)), {}
        for first in range(0, len(eligible), 500):
            only = {"item_id": eligible[first : first + 500]}
            for entry in self.shop.items(route, **taste, include_seen=True, filter=only):
                nearest[entry["item_id"]] = entry["interest"]
        weights = {interest: self.draws.choice([0, 0, 0.5, 3]) for interest in sorted(set(nearest.values()) - {None})}
        request["interests"] = weights
        return [item_id for item_id, interest in nearest.items() if weights.get(interest) == 0]

    def read_batch(self):
        routes, distinct = self.draws.some(lambda: self.draws.choice(LIST_ROUTES), 12), self.draws.random() < 0.5
        requests, earlier = [self.request(route) | {"route": route[1:]} for route in routes], []
        for route, request, reply in zip(routes, requests, self.shop.batch(requests, distinct=distinct), strict=True):
            self.check(route, request, reply, muted=earlier)
            earlier += ids_of(reply["items"]) if distinct else []

    def check(self, route, request, reply, muted=(), served=()):
        try:
            self.oracle.check(route, request, reply, muted, served)
        except AssertionError as failure:
            failure.add_note(f"POST {route} {request}\ngave {ids_of(reply['items'])}")
            raise

    def explain(self):
        request, item_id = self.request("/recommend"), self.draws.item_id()
        reply = self.shop.ask("/explain", item_id=item_id, **request)
        passed = {stage["stage"] for stage in reply["stages"] if stage["passed"]}
        assert ("catalogue" in passed) == (item_id in self.oracle.items and is_listed(self.oracle.items[item_id]))
        assert ("eligibility" in passed) == (item_id in self.oracle.eligible("/recommend", request)), (request, reply)
        assert ("list" in passed) == (reply["position"] is not None) == (len(passed) == len(reply["stages"]))
        hidden = self.oracle.hidden("/recommend", request)
        assert ("catalogue" in passed and item_id in hidden) == reply["stages"][-1]["detail"].endswith('" hides it.')
        asked = {name: value for name, value in request.items() if name not in ("n", "lambda")}
        for interest in self.shop.ask("/interests", **asked)["interests"]:
            assert not set(ids_of(interest["top_items"])) & hidden


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_every_list_keeps_the_guarantees(trained_home, home_copy, store):
    with (trained_home.parent / "items.csv").open(newline="") as file:
        oracle = Oracle(csv.DictReader(file))
    with (
        running_redis() if store == "redis" else nullcontext() as redis,
        open_shop(home_copy, redis and {"POLYREC_STORE_URL": redis.url}) as shop,
    ):
        wait_until(lambda: not shop.ask()["degraded"])  # a new Redis is first filled from the log
        assert not any(ok(shop.api.get("/models"))["models"][0]["report"]["repeats"].values())
        Session(shop, oracle, Draws(f"{store} {SEED}")).run(STEPS)
