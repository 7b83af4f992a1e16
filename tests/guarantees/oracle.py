"""What the API promises of a list, by brute force over plain dictionaries. It shares no code with polyrec."""

import itertools
import math
import operator
import time
from collections import Counter, defaultdict
from datetime import datetime

BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
PAGED_ITEMS = 1000


def number(value):
    """Of a number, a time or "now-3h"; NaN, which passes no bound, for anything else."""
    text = str(value)
    if text.startswith("now"):
        return time.time() + 3600 * int(text[3:-1])
    if "T" in text and text[0].isdigit():
        return datetime.fromisoformat(text).timestamp()
    return float(text) if text.replace(".", "", 1).isdigit() else math.nan


def as_list(value):
    return value if isinstance(value, list) else [] if value is None else [value]


def values(item, field):
    if field == "category":
        return item["category"].split("|") if "category" in item else []
    return [str(value) for value in as_list(item.get(field))]


def holds(condition, own):
    if not isinstance(condition, dict):
        return any(str(value) in own for value in as_list(condition))
    bounds = [(BOUNDS[name], number(bound)) for name, bound in condition.items() if name in BOUNDS]
    return (
        ("in" not in condition or holds(condition["in"], own))
        and not holds(condition.get("not"), own)
        and (not bounds or any(all(test(number(value), bound) for test, bound in bounds) for value in own))
    )


def is_listed(item):
    published, expires = number(item.get("published_at")), number(item.get("expires_at"))
    return item.get("available", True) and not published > time.time() and not expires <= time.time()


class Oracle:
    """For a shop whose users do not come back to items, so that every event makes its item seen."""

    def __init__(self, items):
        self.items = {item["item_id"]: item for item in items}
        self.first_load = set(self.items)
        self.events = defaultdict(list)
        self.placements = {}

    def put(self, patch):
        fields = self.items.get(patch["item_id"], {}) | patch
        self.items[patch["item_id"]] = {name: value for name, value in fields.items() if value is not None}

    def product(self, item_id):
        group = self.items.get(item_id, {}).get("group_id")
        return ("group", group) if group else ("item", item_id)

    def past(self, request):
        sent = [{"item_id": entry} if isinstance(entry, str) else entry for entry in request.get("history", [])]
        return self.events[request.get("user_id")] + sent

    def rules(self, route, request, action):
        """The hides, boosts or pins that are in force."""
        saved = [rule for name in ("*", request.get("placement", route[1:])) for rule in self.placements.get(name, [])]
        return [
            rule[action]
            for rule in (*saved, *request.get("rules", []))
            if action in rule
            and not number(rule.get("from")) > time.time()
            and not number(rule.get("until")) <= time.time()
        ]

    def passes(self, item_id, conditions):
        return all(holds(condition, values(self.items[item_id], name)) for name, condition in conditions.items())

    def hidden(self, route, request):
        hides = self.rules(route, request, "hide")
        return {item_id for item_id in self.items if any(self.passes(item_id, hide) for hide in hides)}

    def disliked(self, request):
        """A later like or purchase of the product lifts a dislike."""
        opinions = (event for event in self.past(request) if event.get("type") in ("dislike", "like", "purchase"))
        latest = {self.product(event["item_id"]): event["type"] for event in opinions}
        return {product for product, opinion in latest.items() if opinion == "dislike"}

    def eligible(self, route, request, left_out=()):
        """`left_out` holds the items of earlier pages, of other lists and of muted interests."""
        seen = {event["item_id"] for event in self.past(request) if event.get("type") != "dislike"}
        include_seen = request.get("only_seen") or request.get("include_seen", route == "/rank")
        basket = request["item_ids"] if route == "/similar" else []
        unwanted = (*([] if include_seen else seen), *basket, *request.get("exclude", []), *left_out)
        blocked = self.disliked(request) | set(map(self.product, unwanted))
        return {
            item_id
            for item_id in (request["item_ids"] if route == "/rank" else self.items)
            if item_id in self.items
            and (item_id in seen or not request.get("only_seen"))
            and self.product(item_id) not in blocked
            and self.passes(item_id, request.get("filter", {}))
            and is_listed(self.items[item_id])
        } - self.hidden(route, request)

    def check(self, route, request, reply, muted=(), served=()):
        all_muted = any(warning.startswith("Every interest is muted") for warning in reply.get("warnings", []))
        eligible = self.eligible(route, request, [*([] if all_muted else muted), *served])
        listed = [entry["item_id"] for entry in reply["items"]]
        n = len(request["item_ids"]) if route == "/rank" else request["n"]
        products = set(map(self.product, listed))
        assert not reply["degraded"]
        assert not set(listed) & self.hidden(route, request), "a hide is broken"
        assert not set(listed) - eligible, "ineligible items are listed"
        assert len(products) == len(listed) <= n
        if all_muted:  # which items belong to the muted interests is the model's to say
            return

        pinned = self._check_pins([*request.get("pin", []), *self.rules(route, request, "pin")], listed, eligible, n)
        others = [item_id for item_id in eligible if self.product(item_id) not in products]
        fitting = self._check_caps(request.get("max_per", {}), listed, pinned, others)
        assert len(listed) == n or not fitting, "the list is short"
        if others and route != "/rank" and len(served) + len(listed) < PAGED_ITEMS:
            assert reply["next_cursor"], "further pages cannot be reached"

        if not reply["lambda"]:
            explores = route in ("/recommend", "/similar") and not request.get("only_seen")
            self._check_order(reply["items"], pinned, math.ceil(explores * request.get("explore", 0.05) * n))
        for entry in reply["items"]:
            assert (entry["interest"] is None) == (reply["strategy"] == "popular")
            for field in ("title", "category", *request.get("fields", [])):
                assert entry[field] == self.items[entry["item_id"]].get(field), (entry, self.items[entry["item_id"]])

    def _check_order(self, entries, pinned, places_for_new_items):
        entries = [(place, entry) for place, entry in enumerate(entries) if entry["item_id"] not in pinned]
        old = [entry["score"] for _, entry in entries if entry["item_id"] in self.first_load]
        assert old == sorted(old, reverse=True)
        early = [
            place
            for place, entry in entries
            if any(at > place and e["score"] > entry["score"] for at, e in entries if e["item_id"] in self.first_load)
        ]
        assert len(early) <= places_for_new_items and min(early, default=3) >= 3, "new items take too much"

    def _check_pins(self, pins, listed, eligible, n):
        """Of several pins for one product the highest counts, and of two for one position the later moves down."""
        honoured = {}
        for pin in sorted(pins, key=lambda pin: pin["position"]):
            position = next(at for at in itertools.count(pin["position"]) if at not in honoured)
            is_first = self.product(pin["item_id"]) not in map(self.product, honoured.values())
            if pin["item_id"] in eligible and position < n and is_first:
                honoured[position] = pin["item_id"]
        for position, item_id in honoured.items():
            assert item_id in listed, "a pin is missing"
            place = listed.index(item_id)
            assert place == position or (len(listed) < n and place < position), "a pin is misplaced"
        return list(honoured.values())

    def _check_caps(self, caps, listed, pinned, others):
        """Gives those of the others that the caps leave room for."""

        def tally(item_ids, field):
            return Counter(value for item_id in item_ids for value in values(self.items[item_id], field)[:1])

        for field, cap in caps.items():
            counts, of_pins = tally(listed, field), tally(pinned, field)
            assert all(count <= max(cap, of_pins[value]) for value, count in counts.items()), "a cap is exceeded"
            others = [item_id for item_id in others if all(counts[value] < cap for value in tally([item_id], field))]
        return others
