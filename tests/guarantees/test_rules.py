from collections import Counter

import pytest

from tests.guarantees.shop import COFFEE, YOGA, ids_of
from tests.support.redis import wait_until

COFFEE_LOVER = {"history": COFFEE[:6], "lambda": 0}


def categories(items):
    return Counter(item["category"] for item in items)


@pytest.fixture(scope="module")
def shirts(shop):
    """A filter for three products, each of which comes first in black."""
    shop.put(
        *(
            {"item_id": f"{colour} {cut}", "group_id": cut, "colour": colour, "kind": "shirt"}
            for cut in ("polo", "tee", "vest")
            for colour in ("black", "red", "green")
        )
    )
    return {"kind": "shirt"}


def test_a_large_lambda_reaches_categories_beyond_the_users_own(shop):
    assert categories(shop.items(**COFFEE_LOVER))["Coffee"] >= 7
    assert len(categories(shop.items(n=12, **COFFEE_LOVER | {"lambda": 1000}))) == 12


def test_a_boost_lifts_items_far_from_the_users_taste(shop):
    boost = [{"filter": {"category": "Baby"}, "by": 100}]
    assert categories(shop.items(boost=boost, **COFFEE_LOVER)) == {"Baby": 10}


def test_a_negative_boost_makes_way_for_items_far_from_the_users_taste(shop):
    boost = [{"filter": {"category": {"not": "Baby"}}, "by": -100}]
    assert categories(shop.items(boost=boost, **COFFEE_LOVER)) == {"Baby": 10}


def test_a_boost_shows_the_variant_that_it_lifts(shop, shirts):
    listed = shop.ids(filter=shirts, boost=[{"filter": {"colour": "red"}, "by": 5}])
    assert sorted(listed) == ["red polo", "red tee", "red vest"]


def test_a_cap_takes_another_variant_rather_than_leave_the_list_short(shop, shirts):
    listed = shop.items(filter=shirts, max_per={"colour": 1}, fields=["colour"])
    assert sorted(item["colour"] for item in listed) == ["black", "green", "red"]


def test_a_page_that_caps_keep_short_has_a_next_one(shop):
    request = {"filter": {"item_id": YOGA}, "max_per": {"brand": 1}}
    first = shop.ask(**request)
    assert len({*ids_of(first["items"]), *shop.ids(cursor=first["next_cursor"], **request)}) == 10


def test_novelty_lifts_the_long_tail(shop):
    everyones = {item_id: place for place, item_id in enumerate(shop.ids(n=500, **{"lambda": 0}))}
    plain, novel = (sum(everyones.get(i, 500) for i in shop.ids(novelty=each, **COFFEE_LOVER)) for each in (0, 1))
    assert novel > plain


def test_a_batch_of_mixed_requests_gives_the_lists_of_single_ones(shop):
    people = [{"user_id": "u3"}, {"user_id": "u4", "n": 200}, {"attributes": {"area": "city"}}, COFFEE_LOVER, {}]
    rules = [
        {},
        {"lambda": 5},
        {"filter": {"price": {"lt": 30}}},
        {"interests": {"0": 0, "1": 2}, "novelty": 0.5},
        {"max_per": {"brand": 1}, "pin": [{"item_id": YOGA[0], "position": 1}], "include_seen": True},
    ]
    requests = [who | rule for rule in rules for who in people]
    # Other tests' events may still be on their way into the trends.
    wait_until(lambda: [ids_of(reply["items"]) for reply in shop.batch(requests)] == [shop.ids(**r) for r in requests])
