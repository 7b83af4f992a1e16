"""What the API promises of a list, by brute force over plain dictionaries. It shares no code with polyrec."""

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
        self.events = defaultdict(list)

    def put(self, patch):
        fields = self.items.get(patch["item_id"], {}) | patch
        self.items[patch["item_id"]] = {name: value for name, value in fields.items() if value is not None}

    def product(self, item_id):
        group = self.items.get(item_id, {}).get("group_id")
        return ("group", group) if group else ("item", item_id)

    def past(self, request):
        sent = [{"item_id": entry} if isinstance(entry, str) else entry for entry in request.get("history", [])]
        return self.events[request.get("user_id")] + sent

    def eligible(self, route, request, left_out=()):
        """`left_out` holds the items of earlier pages and of muted interests."""
        include_seen = request.get("include_seen", route == "/rank")
        hidden = [
            event["item_id"] for event in self.past(request) if event.get("type") == "dislike" or not include_seen
        ]
        basket = request["item_ids"] if route == "/similar" else []
        blocked = {self.product(item_id) for item_id in (*hidden, *basket, *request.get("exclude", []), *left_out)}
        return {
            item_id
            for item_id in (request["item_ids"] if route == "/rank" else self.items)
            if item_id in self.items
            and self.product(item_id) not in blocked
            and all(holds(rule, values(self.items[item_id], name)) for name, rule in request.get("filter", {}).items())
            and is_listed(self.items[item_id])
        }

    def check(self, route, request, reply, muted=(), served=()):
        eligible, listed = self.eligible(route, request, [*muted, *served]), [i["item_id"] for i in reply["items"]]
        n = len(request["item_ids"]) if route == "/rank" else request["n"]
        products = set(map(self.product, listed))
        assert not reply["degraded"]
        assert not set(listed) - eligible, "ineligible items are listed"
        assert len(products) == len(listed) <= n

        pinned = self._check_pins(request.get("pin", []), listed, eligible, n)
        others = [item_id for item_id in eligible if self.product(item_id) not in products]
        fitting = self._check_caps(request.get("max_per", {}), listed, pinned, others)
        assert len(listed) == n or not fitting, "the list is short"
        if others and route != "/rank" and len(served) + len(listed) < PAGED_ITEMS:
            assert reply["next_cursor"], "further pages cannot be reached"

        scores = [entry["score"] for entry in reply["items"] if entry["item_id"] not in pinned]
        assert reply["lambda"] or scores == sorted(scores, reverse=True)
        for entry in reply["items"]:
            assert (entry["interest"] is None) == (reply["strategy"] == "popular")
            for field in ("title", "category", *request.get("fields", [])):
                assert entry[field] == self.items[entry["item_id"]].get(field)

    def _check_pins(self, pins, listed, eligible, n):
        """Of several pins for one product, the highest counts."""
        honoured = {}
        for pin in sorted(pins, key=lambda pin: pin["position"]):
            if pin["item_id"] in eligible and pin["position"] < n:
                honoured.setdefault(self.product(pin["item_id"]), pin)
        for pin in honoured.values():
            assert pin["item_id"] in listed, "a pin is missing"
            place = listed.index(pin["item_id"])
            assert place == pin["position"] or (len(listed) < n and place < pin["position"]), "a pin is misplaced"
        return [pin["item_id"] for pin in honoured.values()]

    def _check_caps(self, caps, listed, pinned, others):
        """Gives those of the others that the caps leave room for."""

        def tally(item_ids, field):
            return Counter(value for item_id in item_ids for value in values(self.items[item_id], field)[:1])

        for field, cap in caps.items():
            counts, of_pins = tally(listed, field), tally(pinned, field)
            assert all(count <= max(cap, of_pins[value]) for value, count in counts.items()), "a cap is exceeded"
            others = [item_id for item_id in others if all(counts[value] < cap for value in tally([item_id], field))]
        return others
