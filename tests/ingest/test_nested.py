"""Analytics tools' exports, and nested data of no known platform."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from polyrec.core.errors import PolyrecError
from polyrec.core.events import make_event
from polyrec.core.segment import segment_events

NOON = 1_710_331_200_000


def lines(rows, name="events.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def table(rows):
    with Path("events.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
        writer.writeheader()
        writer.writerows({k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in r.items()} for r in rows)
    return "events.csv"


def parquet(rows):
    pq.write_table(pa.Table.from_struct_array(pa.array(rows)), "events.parquet")
    return "events.parquet"


def ga4(name, items, user=None, order="(not set)"):
    return {
        "event_date": "20240313",
        "event_timestamp": NOON * 1000,
        "event_name": name,
        "event_params": [{"key": "page_type", "value": {"string_value": "shop", "int_value": None}}],
        "user_id": user,
        "user_pseudo_id": "55.1",
        "device": {"category": "mobile"},
        "ecommerce": {"transaction_id": order},
        "items": [{"item_id": id, "item_name": id.title(), "price": 4.5, "quantity": n} for id, n in items],
    }


@pytest.mark.parametrize("save", [lines, table, parquet])
def test_ga4(read, save):
    rows = [ga4("page_view", [])] * 5 + [ga4("view_promotion", [("(not set)", 1)]), ga4("view_item", [("jug", 0)])]
    rows += [ga4("purchase", [("jug", 2), ("pot", 1)], "ann", "T1")]
    result = read("--events", save(rows), "--context-columns", "device.category,event_params.page_type")
    assert result.events == [
        ("55.1", "jug", NOON, "view"),
        ("ann", "jug", NOON, "purchase"),
        ("ann", "pot", NOON, "purchase"),
    ]
    assert result.values == [None, 9, 4.5]
    assert result.contexts[0] == {"device_category": "mobile", "event_params_page_type": "shop"}
    assert result.items["pot"] == {"title": "Pot", "price": 4.5}
    assert "such as page views: 6" in result.summary
    assert not result.skipped_rows


def test_an_import_of_segments_messages_gives_what_its_webhook_does(read):
    order = {"order_id": "o1", "total": 99, "products": [{"sku": "jug", "price": 4, "quantity": 3}, {"id": "pot"}]}
    messages = [
        {"type": "track", "event": "Product Viewed", "userId": None, "properties": {"product_id": "jug", "sku": "J"}},
        {"type": "identify", "userId": "ann", "traits": {"email": "ann@example.com"}},
        {"type": "track", "event": "Product Removed", "userId": "ann", "properties": {"product_id": "lid"}},
        {"type": "track", "event": "Order Completed", "userId": "ann", "properties": order},
    ]
    for number, message in enumerate(messages):
        message |= {"anonymousId": "v1", "messageId": f"m{number}", "timestamp": "2024-03-13T12:00:00.000Z"}
    result = read("--events", lines(messages))
    sent = [{name: value for name, value in event.items() if name != "timestamp"} for event in segment_events(messages)]
    live = [make_event(timestamp_ms=NOON, **event) for event in sent]
    assert result.events == [(event.user_id, event.item_id, NOON, event.type) for event in live]
    assert result.identities == [event.identity for event in live]
    assert result.values == [event.value for event in live] == [None, None, 12, None]
    assert read("--events", "events.jsonl", "--item-column", "properties.sku").events == [("v1", "J", NOON, "view")]


def test_segments_warehouse_table(read):
    text = "type,event,user_id,anonymous_id,product_id\ntrack,product_added,,v1,jug\npage,,,v1,\npage,,,v2,\n"
    assert read(events=text).events == [("v1", "jug", None, "cart")]


def test_snowplow(read):
    vendor = "com_snowplowanalytics_snowplow_ecommerce"
    row = {
        "event": "unstruct",
        "event_name": "snowplow_ecommerce_action",
        "derived_tstamp": "2024-03-13 12:00:00.000",
        "domain_userid": "d1",
        f"unstruct_event_{vendor}_snowplow_ecommerce_action_1": {"type": "transaction"},
        f"contexts_{vendor}_product_1_0_0": [
            {"id": "jug", "creative_id": "x", "price": 4, "quantity": 2},
            {"id": "pot"},
        ],
        f"contexts_{vendor}_transaction_1": [{"transaction_id": "T1"}],
    }
    result = read("--events", lines([row]))
    assert result.events == [("d1", "jug", NOON, "purchase"), ("d1", "pot", NOON, "purchase")]
    assert result.values == [8, None]


def test_gorse(read):
    feedback = [{"FeedbackType": kind, "UserId": "u", "ItemId": "jug", "Value": 1} for kind in ("star", "read", "buy")]
    items = [{"ItemId": "jug", "IsHidden": True, "Categories": ["a", "b"], "Timestamp": "0001-01-01T00:00:00Z"}]
    result = read("--events", lines(feedback), "--items", lines(items, "items.jsonl"))
    assert [event[3] for event in result.events] == ["like", "view", "purchase"]
    assert result.values == [None] * 3
    assert result.items == {"jug": {"category": "a|b", "available": False}}


@pytest.mark.parametrize(
    "basket",
    [
        {"lines": [{"sku": "jug", "qty": 1}, {"sku": "pot", "qty": 1}, {"sku": "lid", "qty": -1}]},
        {"cart": {"products": [{"id": "jug"}, {"id": "pot"}]}},
        {"item_ids": ["jug", "pot"]},
    ],
)
def test_an_event_for_each_element_of_any_item_list(read, basket):
    row = {"customer": {"id": 7}, "device": {"type": "phone"}, "tags": [{"name": "a"}, {"name": "b"}], **basket}
    assert read("--events", lines([row])).events == [("7", "jug", None, None), ("7", "pot", None, None)]


def test_messages_give_the_line_and_the_dotted_names(read):
    rows = [{"user": "u", "a": {"things": [{"ref": "jug"}, {"ref": "x" * 600}]}}]
    with pytest.raises(PolyrecError, match=r"'a\.things\.ref'.*It lacks 'a\.ref'"):
        read("--events", lines([{"user": "u"}, *rows]), "--item-column", "a.ref")
    assert "512 characters (line 2)" in read("--events", "events.jsonl", "--item-column", "a.things.ref").summary


def test_an_items_nested_fields_are_attributes(read):
    row = {"id": "jug", "size": {"litres": 2}, "tags": ["a"], "reviews": [{"stars": 5}], "embedding": [0.5, -1e-7]}
    assert read("--items", lines([row])).items == {
        "jug": {"size_litres": 2, "tags": ["a"], "reviews": '[{"stars":5}]', "embedding": [0.5, -1e-7]}
    }
