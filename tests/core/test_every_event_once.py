"""A seeded run of sending, retrying, logging in, exporting, erasing and rebuilding, against a plain model."""

import os
import random
from collections import Counter

from polyrec.core.records import key_of
from polyrec.core.syncing.erasure import erase_user
from tests.support.state import event, now_ms, row

# For a longer search: GUARANTEES_STEPS=5000 GUARANTEES_SEED=5 pytest tests/core/test_every_event_once.py
STEPS = int(os.environ.get("GUARANTEES_STEPS", 120))
SEED = os.environ.get("GUARANTEES_SEED", "0")
ITEMS = "abc"
HOURS_APART_MS = 3 * 3_600_000


class Shop:
    """Ids are few, so that users share them. A person's visitor and user ids send no id twice, except in retries."""

    def __init__(self, site, rng):
        self.site, self.rng = site, rng
        self.names = (f"person{number}" for number in range(10**9))
        self.events = {next(self.names): [] for _ in range(4)}  # by person: (who has it now, the event as sent)
        self.exported_as = {}
        self.time = now_ms() - STEPS * HOURS_APART_MS

    def new_event(self, person, user_id):
        self.time += HOURS_APART_MS
        sent = row(user_id, self.rng.choice(ITEMS), self.time, type=self.rng.choice(["view", "purchase"]))
        for name in self.rng.choice([[], ["event_id"], ["order_id"], ["event_id", "order_id"]]):
            used = {one.get(name) for _, one in self.events[person] if one["item_id"] == sent["item_id"]}
            sent[name] = next(str(number) for number in range(len(used) + 1) if str(number) not in used)
        self.events[person].append((user_id, sent))
        return sent

    def send(self, person):
        sent = self.new_event(person, self.rng.choice([person, f"visitor of {person}"]))
        assert self.site.store.add_events([event(**sent)]) == 1

    def retry(self, person):
        named = [sent for _, sent in self.events[person][-20:] if sent.keys() & {"event_id", "order_id"}]
        assert self.site.store.add_events([event(**sent) for sent in named]) == 0

    def log_in(self, person):
        self.site.store.merge_users(f"visitor of {person}", person)
        self.events[person] = [(person, sent) for _, sent in self.events[person]]

    def export(self, person):
        """Some of everybody's events. The shop's orders know nothing of event ids, and have a clock of their own."""
        known = [self.as_exported(*one) for events in self.events.values() for one in events if self.rng.random() < 0.7]
        counts = self.site.load([*known, self.new_event(person, person)])
        assert (counts.events_added, counts.events_repeated) == (1, len(known))
        self.exported_as[self.time] = self.events[person][-1][1]

    def as_exported(self, owner, sent):
        time = sent["timestamp_ms"]
        if time in self.exported_as:
            return self.exported_as[time]
        if sent["type"] == "view":
            return sent | {"user_id": owner, "timestamp_ms": time // 1000 * 1000}
        return row(owner, sent["item_id"], time - 7_001, type="purchase", order_id=sent.get("order_id", f"#{time}"))

    def erase(self, person):
        self.log_in(person)
        erase_user(self.site.home, self.site.store, person)
        del self.events[person]
        self.events[next(self.names)] = []

    def rebuild(self, _):
        self.check()
        self.site.rebuild()
        self.check()

    def check(self):
        events = [(owner, sent["item_id"], sent["timestamp_ms"]) for all in self.events.values() for owner, sent in all]
        assert Counter(self.site.query("SELECT user_id, item_id, timestamp_ms FROM events")) == Counter(events)
        owners = [owner for person in self.events for owner in (person, f"visitor of {person}")]
        stored = [(owner, *one) for owner in owners for one in self.site.events(owner)[["item", "time"]].tolist()]
        assert Counter(stored) == Counter((owner, key_of(item), time // 1000) for owner, item, time in events)


def test_every_acknowledged_event_is_found_exactly_once(site):
    rng = random.Random(f"{SEED} {type(site.store.backend).__name__}")
    shop = Shop(site, rng)
    weights = {shop.send: 70, shop.retry: 12, shop.log_in: 10, shop.export: 4, shop.rebuild: 2, shop.erase: 1}
    for step in [*rng.choices(list(weights), list(weights.values()), k=STEPS), shop.export, shop.rebuild]:
        step(rng.choice(list(shop.events)))
