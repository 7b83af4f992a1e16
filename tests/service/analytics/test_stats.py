import csv
import io
import time
from collections import Counter, defaultdict
from datetime import datetime

import numpy as np
import pytest

from polyrec.core.impressions.new_items import times_shown
from polyrec.core.schema.analytics import MAX_PLACEMENTS, StatsReply
from polyrec.core.spreadsheet import as_text_cell
from tests.service.analytics.shop_floor import LISTED_ITEMS, keys_of


def test_an_empty_home_gives_a_day_of_zeros(shop):
    reply = StatsReply.model_validate(shop.stats())
    assert reply.step_seconds == 900
    assert len(reply.rows) in (96, 97)
    assert {(row.requests, row.click_through, row.latency_p50_ms) for row in reply.rows} == {(0, None, None)}
    assert shop.stats(by="placement")["rows"] == []


@pytest.mark.parametrize("step", ["1m", "7m", "1h", "6h", "1d", "1w"])
def test_rows_equal_a_count_of_the_lists(shop, monkeypatch, step):
    random, now = np.random.default_rng(0), time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    lists = []
    for number in range(600):
        ago, placement = random.uniform(1, 80_000), str(random.choice(["home", "basket"]))
        strategy = str(random.choice(["history", "cold_start", "popular"]))
        items = [f"item-{item}" for item in random.integers(LISTED_ITEMS, size=random.integers(6))]
        shop.serve(f"u{number}", items, ago=ago, placement=placement, strategy=strategy, degraded=number % 7 == 0)
        lists.append((now - ago, placement, strategy, number % 7 == 0, items))
        if number % 250 == 0:
            shop.roll_up()

    reply = shop.stats(step=step, by="placement")
    start, seconds = datetime.fromisoformat(reply["from"]).timestamp(), reply["step_seconds"]
    counts, shown = defaultdict(Counter), defaultdict(set)
    for moment, placement, strategy, degraded, items in lists:
        key = (moment - (moment - start) % seconds) // 60, placement
        counts[key].update({"requests": 1, strategy: 1, "degraded": degraded})
        shown[key].update(items)
    assert sum(row["requests"] for row in reply["rows"]) == sum(row["requests"] for row in reply["totals"]) == 600
    for row in reply["rows"]:
        key = datetime.fromisoformat(row["time"]).timestamp() // 60, row["placement"]
        for name in ("requests", "history", "cold_start", "popular", "degraded"):
            assert row[name] == counts[key][name]
        assert row["distinct_items"] == len(shown[key])
        assert row["coverage"] == pytest.approx(len(shown[key]) / LISTED_ITEMS)


def test_revenue_is_the_value_of_the_credited_purchases(shop):
    shop.serve("ann", ["x", "y"])
    shop.post(
        {"user_id": "ann", "item_id": "x", "type": "cart", "value": 100},
        {"user_id": "ann", "item_id": "x", "type": "purchase", "value": 19.99},
        {"user_id": "ann", "item_id": "y", "type": "Order Completed", "value": 0.1},
        {"user_id": "ann", "item_id": "y", "type": "purchase"},
        {"user_id": "ann", "item_id": "unlisted", "type": "purchase", "value": 1000},
    )
    shop.roll_up()
    assert (shop.total()["purchases"], shop.total()["revenue"]) == (3, 20.09)


def test_new_items_are_followed_one_by_one(shop):
    shop.add_new_items({"item_id": name, "title": name.title()} for name in ("tent", "stove", "lamp"))
    for user in ("ann", "bob"):
        shop.serve(user, ["item-1", "tent"])
        shop.serve(user, ["item-2"], placement="basket")
        shop.roll_up()
    shop.serve("cid", ["stove", "tent"], placement="basket")
    shop.post(
        {"user_id": "ann", "item_id": "tent"},
        {"user_id": "ann", "item_id": "item-1", "type": "purchase"},
        {"user_id": "bob", "item_id": "tent", "type": "purchase"},
    )
    shop.roll_up()
    reply = shop.stats(by="placement")
    columns = ("items_shown", "new_items_shown", "new_item_clicks", "new_item_purchases")
    assert [[row[name] for name in columns] for row in reply["totals"]] == [[4, 2, 0, 0], [4, 2, 2, 1]]
    assert (reply["new_items"]["listed"], reply["new_items"]["never_shown"]) == (3, 1)
    assert reply["new_items"]["newest"][2] == {
        "item_id": "tent",
        "title": "Tent",
        "shown": 3,
        "clicks": 2,
        "purchases": 1,
    }
    keys = np.frombuffer(keys_of(["lamp", "tent", "stove", "item-1"]), np.uint64)
    assert times_shown(shop.home, keys).tolist() == [0, 3, 1, 0]


def test_latency_percentiles_are_within_three_percent(shop):
    seconds = np.random.default_rng(0).lognormal(-6, 1, 3000)
    for taken in seconds:
        shop.serve("u", seconds=taken)
    total = shop.total()
    for percent in (50, 95, 99):
        exact = np.percentile(seconds, percent, method="inverted_cdf") * 1000
        assert total[f"latency_p{percent}_ms"] == pytest.approx(exact, rel=0.03)


def test_many_distinct_items_are_estimated_closely(shop):
    for number in range(600):
        shop.serve("u", [f"item-{(number * 100 + item) % 40_000}" for item in range(100)], ago=number * 60)
    assert shop.total(step="1h")["distinct_items"] == pytest.approx(40_000, rel=0.05)


def test_each_dimension_names_its_own_columns(shop):
    shop.start()
    for number in range(20):
        shop.serve(f"u{number}", strategy="popular")
    shop.serve("")
    assert shop.total(by="strategy")["strategy"] == "history"
    assert shop.total(by="model_version")["model_version"] == "v1"
    by_variant = {(row["experiment"], row["variant"]): row["requests"] for row in shop.stats(by="variant")["totals"]}
    assert by_variant.keys() == {("test", "a"), ("test", "b"), (None, None)}
    assert by_variant[None, None] == 1
    assert "placement" not in shop.total()


def test_times_may_be_iso_milliseconds_or_relative(shop):
    shop.serve("u", ago=3 * 3600)
    shop.serve("u")
    hour_ago = time.time() - 3600
    zoned = datetime.fromtimestamp(hour_ago).astimezone().isoformat()
    for start in (int(hour_ago * 1000), zoned, zoned.replace("+", " "), "now-1h"):
        assert shop.total(**{"from": start})["requests"] == 1
    assert shop.total(to="now-1h")["requests"] == 1
    assert shop.total(**{"from": 0})["requests"] == 2
    assert shop.total(**dict.fromkeys(("from", "to", "step", "by", "format"), ""))["requests"] == 2
    assert [shop.stats(step=step)["step_seconds"] for step in ("3600", "20s", "90s")] == [3600, 60, 120]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ({"from": "yesterday"}, "from"),
        ({"from": "nan"}, "from"),
        ({"from": "now", "to": "now-1d"}, "from"),
        ({"to": "9999-01-01"}, "to"),
        ({"step": "0"}, "step"),
        ({"step": "²"}, "step"),
        ({"step": "999999w"}, "step"),
        ({"from": "0", "to": "2100-01-01", "step": "1d"}, "step"),
        ({"by": "user"}, "by"),
        ({"format": "xml"}, "format"),
    ],
)
def test_bad_parameters_are_named(shop, query, field):
    reply = shop.http.get("/stats", params=query)
    assert (reply.status_code, reply.json()["error"]["field"]) == (422, field)


def test_csv_keeps_a_formula_as_text(shop):
    shop.serve("u", placement='=HYPERLINK("a,b")')
    shop.flush()
    reply = shop.http.get("/stats", params={"by": "placement", "format": "csv"})
    assert reply.headers["content-type"].startswith("text/csv")
    (row,) = [row for row in csv.DictReader(io.StringIO(reply.text)) if row["requests"] == "1"]
    assert row["placement"] == '\'=HYPERLINK("a,b")'
    assert row.keys() == shop.total(by="placement").keys()


def test_only_what_a_spreadsheet_would_run_is_changed():
    for formula in ("=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "  =1"):
        assert as_text_cell(formula) == "'" + formula
    for text in ("", "007", "a=b", "Café"):
        assert as_text_cell(text) == text


def test_placements_past_the_limit_share_a_name(shop):
    for batch in range(2):
        requests = [shop.serve("u", placement=f"page-{batch}-{number}") for number in range(MAX_PLACEMENTS + 5)]
        shop.roll_up()
    shop.post({"item_id": "x", "request_id": requests[0]})
    shop.roll_up()
    rows = {row["placement"]: row for row in shop.stats(by="placement", step="1d")["totals"]}
    assert len(rows) == MAX_PLACEMENTS + 1
    assert (rows["(other)"]["requests"], rows["(other)"]["clicks"]) == (MAX_PLACEMENTS + 10, 1)
