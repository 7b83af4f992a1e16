"""Conversion and revenue count all that a person did after entering, and nothing else."""

import time
from collections import defaultdict
from datetime import UTC, datetime

import numpy as np
import pytest

from polyrec.cli import main
from polyrec.core.events import make_event
from polyrec.service.analytics import logged_events

HOLDOUT = [{"name": "a", "holdout": True}, {"name": "b"}]


def purchase(user, value=None, ago=0, item="elsewhere"):
    return {"user_id": user, "item_id": item, "type": "purchase", "value": value, "ago": ago}


def test_predicting_what_people_buy_anyway_is_credit_and_no_lift(shop):
    shop.start_earlier(metric="conversion")
    in_a, in_b = (shop.users_of(variant, 200) for variant in "ab")
    for users, items in ((in_a, ["other"]), (in_b, ["usual"])):
        for user in users:
            shop.serve(user, items)
        shop.post(*(purchase(user, 10, item="usual") for user in users[:100]))
    assert shop.figures("credited_conversion") == [0, 0.5]
    assert (shop.figures("conversion"), shop.figures("revenue_per_user")) == ([0.5, 0.5], [5, 5])
    assert shop.report()["results"][1]["verdict"] == "undecided"


def test_imported_orders_count_by_their_own_time_and_once(shop, tmp_path):
    shop.start_earlier()
    (ann,), (bob,) = (shop.users_of(variant, 1) for variant in "ab")
    shop.serve(ann, ago=500)
    shop.serve(ann, ago=100)
    shop.serve(bob, ago=500)
    shop.post(purchase(ann, 7, ago=300, item="live") | {"order_id": "1"})
    assert shop.figures("revenue_per_user") == [7, 0]

    lines = [(1, ann, "live", 300, 7), (2, ann, "late", 400, 20), (3, bob, "early", 600, 99), (4, "cid", "x", 50, 99)]
    rows = [
        f"{order},{user},{item},{datetime.fromtimestamp(time.time() - ago, UTC).isoformat()},purchase,{value}"
        for order, user, item, ago, value in lines
    ]
    (tmp_path / "orders.csv").write_text("\n".join(["order_id,user_id,item_id,timestamp,type,value", *rows]))
    for _ in range(2):
        main(["import", "--home", str(shop.home.path), "--events", str(tmp_path / "orders.csv")])
        assert (shop.figures("revenue_per_user"), shop.figures("conversion")) == ([27, 0], [1, 0])


def test_a_visitor_who_logs_in_is_one_person_in_the_variant_met_first(shop):
    shop.start_earlier()
    (visitor,), (account, other) = shop.users_of("a", 1), shop.users_of("b", 2)
    shop.serve(other, ago=300)
    shop.serve(visitor, ago=300)
    shop.post(purchase(visitor, 1, ago=250), purchase(account, 2, ago=200), purchase(account, 50, ago=400))
    shop.serve(account, ago=100)
    assert shop.figures("revenue_per_user") == [1, 0]
    shop.merge(visitor, account)
    shop.post(purchase(account, 4))
    assert shop.figures("revenue_per_user") == [7, 0]
    report = shop.report()
    assert [(one["users"], one["lists"], one["crossed_users"]) for one in report["results"]] == [(1, 1, 1), (1, 2, 0)]
    assert "met another variant" in report["warnings"][0]


def test_outcomes_equal_a_plain_count(shop, monkeypatch):
    monkeypatch.setattr(logged_events, "MAX_ROWS", 40)
    shop.start_earlier(5000)
    random, owner, showings, bought = np.random.default_rng(0), {}, [], []
    moments = iter(random.permutation(np.arange(10, 4000, 5)).tolist())
    ids = [f"id{number}" for number in range(150)]
    for _ in range(3):
        for user in random.choice(ids, 60).tolist():
            showings.append((next(moments), user))
            shop.serve(user, ago=showings[-1][0])
        bought += [(next(moments), user, int(random.integers(1, 99))) for user in random.choice(ids, 100).tolist()]
        shop.post(*(purchase(user, value, ago) for ago, user, value in bought[-100:]))
        for _ in range(12):  # into an id that is its own owner, which makes chains
            source, target = random.choice([one for one in ids if one not in owner], 2, replace=False).tolist()
            owner = {one: target if to == source else to for one, to in owner.items()} | {source: target}
            shop.merge(source, target)
        shop.roll_up()

    entries, expected = {}, defaultdict(list)
    for ago, user in sorted(showings, reverse=True):
        entries.setdefault(owner.get(user, user), (ago, shop.analytics.assign(user, "home").variant))
    for person, (entered, variant) in entries.items():
        own = [value for ago, user, value in bought if owner.get(user, user) == person and ago < entered]
        expected[variant].append(sum(own))
    assert [one["users"] for one in shop.report()["results"]] == [len(expected[name]) for name in "ab"]
    assert shop.figures("revenue_per_user") == pytest.approx([np.mean(expected[name]) for name in "ab"])


def test_a_holdout_is_in_the_experiment_and_not_in_the_traffic(shop):
    assert shop.start(variants=HOLDOUT).json()["metric"] == "conversion"
    (ann,), (bob,) = (shop.users_of(variant, 1) for variant in "ab")
    request_id = shop.serve(ann, [])
    shop.serve(bob)
    shop.post(purchase(ann, 3) | {"request_id": request_id})
    assert shop.figures("revenue_per_user") == [3, 0]
    assert (shop.total()["requests"], shop.total()["revenue"], shop.report()["warnings"]) == (1, 0, [])


def test_stopping_counts_what_was_acknowledged_until_then(shop):
    shop.start_earlier()
    (ann,) = shop.users_of("a", 1)
    shop.serve(ann)
    shop.flush()
    now = int(time.time() * 1000)
    sales = {now - 2000: 5, now + 60_000: 100}
    shop.store.add_events(
        [make_event(user_id=ann, item_id="y", type="purchase", timestamp_ms=at, value=sales[at]) for at in sales]
    )
    stopped = shop.http.delete("/experiments", params={"name": "test"}).json()
    assert stopped["results"][0]["metrics"]["revenue_per_user"]["value"] == 5
