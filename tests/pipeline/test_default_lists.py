"""What the demo shop's default lists do for tastes and for new items."""

import csv
from collections import Counter, defaultdict

import orjson
import pytest

from polyrec.core.records import ItemChanges, UserState
from polyrec.core.schema.lists import DEFAULT_EXPLORE, ListOptions
from polyrec.pipeline.bundle.new_items import ENOUGH_SHOWINGS
from polyrec.pipeline.output.explain import describe_interests, explain_item
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender
from tests.guarantees.shop import shelf
from tests.support.shops import live_folder, seeded

NEW = {"grinder": "Coffee", "kettle": "Coffee", "tent": "Camping", "mat": "Yoga", "pen": "Stationery"}


@pytest.fixture(scope="module")
def histories(trained_home):
    found = defaultdict(list)
    with (trained_home.parent / "events.csv").open(newline="") as file:
        for event in csv.DictReader(file):
            found[event["user_id"]].append(event["item_id"])
    return list(found.values())


@pytest.fixture(scope="module")
def recommender(trained_home):
    return Recommender(live_folder(trained_home))


def with_new_items(home, names=NEW):
    recommender = Recommender(live_folder(home))
    records = [orjson.dumps({"item_id": name, "title": name, "category": NEW[name]}) for name in names]
    recommender.model.apply(ItemChanges(recommender.catalogue.revision + 1, records, catalogue_imported=True))
    return recommender


def lists_for(recommender, histories, query=None, **options):
    queries = [Query(options=ListOptions(history=history, **options), **query or {}) for history in histories]
    return [orjson.loads(each.items_json) for each in recommender.recommend(queries, [UserState()] * len(queries))]


def new_places(lists):
    return [
        (user, place, item["item_id"])
        for user, items in enumerate(lists)
        for place, item in enumerate(items)
        if item["item_id"] in NEW
    ]


def test_a_visitor_who_picks_from_two_categories_gets_both(recommender):
    rng = seeded()
    pairs = [rng.permutation(12)[:2].tolist() for _ in range(400)]
    picks = [[str(pick) for at in pair for pick in rng.permutation(shelf(at))[: rng.integers(1, 5)]] for pair in pairs]
    both = [
        all(any(item["item_id"] in shelf(at) for item in items) for at in pair)
        for pair, items in zip(pairs, lists_for(recommender, picks), strict=True)
    ]
    assert sum(both) >= 0.95 * len(both)
    for items in lists_for(recommender, picks, {"diversity": 0.0}):
        assert items == sorted(items, key=lambda item: -item["score"])


def test_one_category_is_one_interest(recommender, histories):
    twice = 0
    for history in histories[:100]:
        interests = describe_interests(recommender, Query(options=ListOptions(history=history)), UserState()).interests
        leading = [interest.top_items[0]["category"] for interest in interests if interest.top_items]
        twice += len(set(leading)) < len(leading)
    assert twice <= 5


def test_new_items_get_their_share_of_places_among_users_of_their_taste(trained_home, histories):
    recommender, asking = with_new_items(trained_home), (histories + [each[:-2] for each in histories])[:1000]
    lists, unexplored = lists_for(recommender, asking), lists_for(recommender, asking, explore=0)
    catalogue, places, earned = recommender.catalogue, new_places(lists), new_places(unexplored)
    assert {name for _, _, name in places} == set(NEW)
    assert len(places) <= DEFAULT_EXPLORE * 10 * len(asking)
    assert len(earned) < len(places) / 2
    assert [[item["item_id"] for item in items[:3]] for items in lists] == [
        [item["item_id"] for item in items[:3]] for items in unexplored
    ]
    for name, category in NEW.items():
        shown_to = [asking[user] for user, _, shown in places if shown == name]
        tastes = [{catalogue.record(catalogue.row_of(past))["category"] for past in each} for each in shown_to]
        assert sum(category in own for own in tastes) > 0.7 * len(tastes)

    user, place, name = next(each for each in places if each[0] not in {user for user, _, _ in earned})
    explained = explain_item(recommender, Query(options=ListOptions(history=asking[user])), UserState(), name)
    assert explained.position == place and "explore" in explained.stages[-1].detail
    assert new_places(lists_for(with_new_items(trained_home, reversed(NEW)), asking[:200])) == [
        each for each in places if each[0] < 200
    ]
    for query in ({"route": "trending"}, {"bestsellers": True}):
        assert not new_places(lists_for(recommender, asking[:20], query, explore=1))


def test_without_impressions_a_workers_own_count_ends_the_chance(trained_home):
    recommender = with_new_items(trained_home, ["mat"])
    new_items, fans = recommender.model.new_items, ENOUGH_SHOWINGS * [shelf(5)[:3]]
    new_items.own_showings, rows = Counter(), recommender.catalogue.new_item_rows()
    assert len(new_places(lists_for(recommender, fans, explore=0.1))) == ENOUGH_SHOWINGS
    new_items.take_showings(rows, 0 * rows)
    assert not new_places(lists_for(recommender, fans[:1], explore=0.1))
