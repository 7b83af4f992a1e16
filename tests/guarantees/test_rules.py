from collections import Counter

import pytest

from tests.guarantees.shop import COFFEE, YOGA, ids_of, shelf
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


def test_every_one_of_many_strong_boosts_reaches_its_items(shop):
    far = [shelf(number)[-1] for number in range(1, 9)]
    boost = [{"filter": {"item_id": item_id}, "by": 100 * (8 - place)} for place, item_id in enumerate(far)]
    assert shop.ids(boost=boost, **COFFEE_LOVER)[:8] == far


def test_only_seen_gives_the_variants_that_the_user_had(shop, shirts):
    shop.view("regular", [COFFEE[0], "green tee", YOGA[0]])
    shop.send({"user_id": "regular", "item_id": YOGA[0], "type": "dislike"})
    assert sorted(shop.ids(user_id="regular", only_seen=True)) == ["green tee", COFFEE[0]]
    assert shop.ids(user_id="newcomer", only_seen=True) == []


def test_an_idle_pin_or_weight_gets_a_warning(shop):
    pins = [{"item_id": YOGA[0]}, {"item_id": COFFEE[9], "position": 10}, {"item_id": COFFEE[8]}]
    reply = shop.ask(filter={"category": "Coffee"}, pin=pins, interests={40: 2}, **COFFEE_LOVER)
    assert reply["warnings"] == [
        f"The pin of {YOGA[0]} had no effect. It does not pass the filter on category.",
        f"The pin of {COFFEE[9]} had no effect. Its position is 10, and the list holds 10.",
        "The weight for interest 40 had no effect: the user has no such interest.",
    ]


def test_a_list_whose_fields_are_too_large_is_refused(shop):
    books = [{"item_id": f"book {number}", "kind": "book", "description": 90_000 * "."} for number in range(100)]
    shop.put(*books[:50])
    shop.put(*books[50:])
    request = {"filter": {"kind": "book"}, "fields": ["description", "kind", "title"]}
    assert [len(item["description"]) for item in shop.items(n=90, **request)] == 90 * [90_000]
    response = shop.api.post("/recommend?n=100", json=request)
    assert response.status_code == 400 and "fewer fields or items" in response.text
