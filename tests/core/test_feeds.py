"""Catalogues that are sent again and again, and what decides whether an item is listed."""

import json
import random

import pytest

from polyrec.core.log import folding, last_position
from polyrec.core.log.manifest import read_manifest
from polyrec.core.patches import patched_item
from polyrec.core.records import FROM_EVENTS
from tests.support.state import event, row


def feed(count, **fields):
    return [{"item_id": f"i{n}", **fields} for n in range(count)]


def log_bytes(site):
    return sum(path.stat().st_size for path in site.home.log_dir.iterdir())


def lists_event_items(site):
    site.sync()
    return not site.store.items_since(0, 1).catalogue_imported


def test_daily_feeds_leave_the_log_the_size_of_one(local, monkeypatch):
    monkeypatch.setattr(folding, "_SHARE_BYTES", 1 << 19)
    rng = random.Random(0)
    items = [item | {"description": rng.randbytes(2000).hex()} for item in feed(200)]
    local.load([row("u", "i1")], items)
    first = log_bytes(local)
    for stock in range(1, 4):
        assert local.load(items=[item | {"stock": stock} for item in items]).items_changed == 200
    assert log_bytes(local) < 1.2 * first
    assert local.load(items=[item | {"stock": 3} for item in items]).items_changed == 0
    local.rebuild()
    assert local.item("i7") == items[7] | {"stock": 3, "available": True} and local.history("u") == ["i1"]


def test_a_put_that_changes_nothing_leaves_no_trace(local):
    local.store.put_items(feed(3, price=1, stock=2))
    local.sync()
    before = last_position(local.home), local.store.read([])[1]
    local.store.put_items(feed(3, price=1, stock=2))
    local.sync()
    assert (last_position(local.home), local.store.read([])[1]) == before
    local.store.put_items(feed(1, price=True))
    assert local.item("i0")["price"] is True


def test_folding_changes_no_record_and_no_comparison():
    rng = random.Random(0)
    choices = {"stock": [0, 3, None], "available": [True, False, None], "backorder": [True, False], "price": [1, None]}
    choices[FROM_EVENTS] = [True]

    def patch(position):
        fields = {name: rng.choice(choices[name]) for name in rng.sample(list(choices), rng.randint(1, 2))}
        body = json.dumps({"item_id": "a"} | fields)
        return {"kind": "item", "item_id": "a", "position": position, "live": rng.random() < 0.5, "body": body}

    for _ in range(2000):
        history = [patch(position) for position in range(rng.randint(1, 6))]
        folded = list(folding._folded(history))
        assert {"available": True} | folding.outcome(folded) == {"available": True} | folding.outcome(history), history
        imported = [folding.outcome(one for one in rows if not one["live"]) for rows in (folded, history)]
        assert imported[0] == imported[1], history


@pytest.mark.parametrize(
    ("patches", "available"),
    [
        ([{"stock": 0}], False),
        ([{"stock": "0"}, {"price": 2}], False),
        ([{"stock": -1}, {"stock": 5}], True),
        ([{"stock": 0}, {"stock": None}], True),
        ([{"backorder": True}, {"stock": 0}], True),
        ([{"stock": 0, "available": True}], True),
        ([{"stock": 5, "available": True}, {"stock": 0}], False),
        ([{"stock": 0, "available": False}, {"stock": 5}], True),
        ([{"stock": 5}, {"available": False}, {"stock": 0}, {"stock": 5}], False),
        ([{"available": False}, {"available": None, "stock": 5}], True),
    ],
)
def test_stock_decides_unless_something_else_has(patches, available):
    record = {}
    for patch in patches:
        record = patched_item(record, patch)
    assert record["available"] is available


def test_stock_means_the_same_in_an_import_and_a_put(local):
    local.load(items=[{"item_id": "a", "stock": 0}, {"item_id": "b", "stock": 1}])
    local.store.put_items([{"item_id": "a", "stock": 1}, {"item_id": "b", "stock": 0}, {"item_id": "c", "stock": 1}])
    local.store.withdraw_item("c")
    assert [local.item(id)["available"] for id in "abc"] == [True, False, False]
    local.load(items=[{"item_id": id, "stock": stock} for id, stock in zip("abc", (-1, 2, 2), strict=True)])
    local.rebuild()
    assert [local.item(id)["available"] for id in "abc"] == [False, True, False]


def test_a_few_records_leave_an_events_only_shop_listed_and_a_catalogue_by_put_does_not(local):
    local.load([row("u", f"i{n}") for n in range(40)], feed(1))
    local.store.put_items(feed(30, stock=0))
    assert lists_event_items(local)
    local.store.put_items(feed(30, stock=1))
    assert not lists_event_items(local)
    local.store.add_events([event("vandal", f"junk{n}") for n in range(500)])
    local.store.put_items(feed(30, stock=0))
    counts = local.load([row("v", "i1")])
    assert not counts.event_items_listed and not lists_event_items(local)
    assert (counts.catalogue_items, counts.items_in_events, counts.items_joined) == (30, 540, 30)


def test_a_full_feed_is_the_catalogue_however_small(local):
    local.load(items=feed(1))
    assert local.load([row("u", f"i{n}") for n in range(40)]).event_items_listed
    local.load(items=feed(1), full=True)
    local.load([row("v", "i2")])
    assert not lists_event_items(local) and read_manifest(local.home.log_dir).has_full_feed


def test_what_order_lines_say_never_overwrites_a_record_or_makes_a_catalogue(local):
    lines = feed(8, title="From an order", **{FROM_EVENTS: True})
    local.store.put_items([{"item_id": "i0", "title": "Real"}])
    counts = local.load([row("u", f"i{n}") for n in range(8)], lines)
    assert (counts.items_described, counts.items_changed, counts.event_items_listed) == (8, 0, True)
    assert local.item("i0")["title"] == "Real" and local.store.get_item("i1") == lines[1]
    assert local.load(items=lines).items_described == 0
