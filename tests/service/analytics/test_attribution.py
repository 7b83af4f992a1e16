import time
from collections import Counter

import numpy as np

from polyrec.service.analytics import logged_events


def clicks_by_placement(shop):
    shop.roll_up()
    rows = shop.stats(by="placement", **{"from": "now-5d"})["totals"]
    return {row["placement"]: row["clicks"] for row in rows if row["clicks"]}


def test_a_request_id_wins_over_a_later_list_and_needs_no_user_or_window(shop):
    mail = shop.serve("ann", ["x"], ago=3 * 86_400, placement="mail")
    anonymous = shop.serve("", ["x"], placement="landing")
    shop.serve("ann", ["x"], placement="home")
    shop.post({"user_id": "ann", "item_id": "x", "request_id": mail}, {"item_id": "x", "request_id": anonymous})
    assert clicks_by_placement(shop) == {"mail": 1, "landing": 1}


def test_events_that_no_list_led_to_are_not_clicks(shop):
    request_id = shop.serve("ann", ["x"], ago=100)
    shop.serve("ann", ["old"], ago=25 * 3600)
    shop.serve("", ["x"], ago=100)
    shop.post(
        {"user_id": "ann", "item_id": "x", "type": "dislike", "request_id": request_id},
        {"user_id": "ann", "item_id": "x", "type": "refund", "request_id": request_id},
        {"user_id": "ann", "item_id": "x", "ago": 200},
        {"user_id": "ann", "item_id": "old"},
        {"user_id": "ann", "item_id": "y"},
        {"user_id": "bob", "item_id": "x"},
        {"item_id": "x"},
    )
    assert clicks_by_placement(shop) == {}


def test_a_list_is_clicked_once_and_a_retry_counts_once(shop):
    shop.serve("ann", ["x", "y"])
    shop.serve("bob", ["x", "y"])
    shop.post({"user_id": "ann", "item_id": "x", "event_id": "1"}, {"user_id": "ann", "item_id": "y"})
    shop.roll_up()
    shop.post(
        {"user_id": "ann", "item_id": "x", "event_id": "1"}, {"user_id": "ann", "item_id": "x", "type": "purchase"}
    )
    shop.roll_up()
    shop.roll_up()
    total = shop.total()
    assert (total["clicks"], total["purchases"], total["clicked_lists"], total["click_through"]) == (3, 1, 1, 0.5)


def test_a_time_in_whole_seconds_finds_a_list_of_that_second(shop, monkeypatch):
    second = int(time.time())
    monkeypatch.setattr(time, "time", lambda: second)
    shop.serve("ann", ["x"], ago=4.5)
    shop.post({"user_id": "ann", "item_id": "x", "ago": 5})
    assert clicks_by_placement(shop) == {"home": 1}


def test_credit_equals_a_search_of_all_lists(open_shop, monkeypatch):
    shop, random, now = open_shop(attribution_hours=1, impression_megabytes=100), np.random.default_rng(0), time.time()
    monkeypatch.setattr(time, "time", lambda: int(now) + 0.5)
    monkeypatch.setattr(shop.analytics._rollup, "_file_bytes", 4000)
    monkeypatch.setattr(logged_events, "MAX_ROWS", 150)
    lists = []
    for number, ago in enumerate(range(20_000, 0, -50)):
        user, items = f"u{random.integers(8)}", [f"i{item}" for item in random.integers(30, size=4)]
        placement = f"p{number % 40}"
        lists.append((shop.serve(user, items, ago=ago, placement=placement), user, items, ago, placement))
        if number % 60 == 0:
            shop.roll_up()

    events, expected = [], Counter()
    for _ in range(400):
        user, item, ago = f"u{random.integers(9)}", f"i{random.integers(30)}", int(random.integers(20_000))
        request_id = f"request-{random.integers(800)}" if random.random() < 0.3 else None
        events.append({"user_id": user, "item_id": item, "ago": ago, "request_id": request_id})
        named = [one for one in lists if one[0] == request_id]
        recent = [one for one in lists if one[1] == user and item in one[2] and 0 <= one[3] - ago <= 3600]
        expected.update(one[4] for one in (named or recent)[-1:])
    shop.post(*events)
    assert expected.total() > 200
    assert clicks_by_placement(shop) == expected
