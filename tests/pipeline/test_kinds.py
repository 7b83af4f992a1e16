"""A shop with planted substitutes and complements, and a catalogue that does not tell them apart."""

import orjson

from polyrec.core.records import UserState
from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender
from tests.support.shops import START, group_of, item, live_folder, seeded, train

FAMILIES, SIZE = 20, 5  # families 0 and 1 complement each other, and so on


def visit(rng, user, start):
    """Compares three of a family and buys one, and mostly does the same with the family that goes with it."""
    family = int(rng.integers(FAMILIES))
    for each in (family, family ^ 1)[: 1 + (rng.random() < 0.7)]:
        compared = rng.permutation(SIZE)[:3]
        for place, kind in (*((place, "view") for place in compared), (compared[0], "purchase")):
            start += 30
            yield {"user_id": user, "item_id": item(each, place), "type": kind, "timestamp": start}


def test_each_kind_puts_its_own_first(tmp_path):
    rng, home = seeded(), tmp_path / "home"
    events = [
        event
        for user in range(300)
        for day in rng.permutation(60)[:2]
        for event in visit(rng, user, START + 86_400 * int(day))
    ]
    ids = [item(family, place) for family in range(FAMILIES) for place in range(SIZE)]
    train(home, events=events, items=[{"item_id": each, "category": f"c{group_of(each) // 4}"} for each in ids])
    recommender = Recommender(live_folder(home))

    for kind, partner in {"alike": 0, "together": 1}.items():
        queries = [Query(3, None, ListOptions(item_ids=[each]), "similar", kind=kind) for each in ids]
        lists = [orjson.loads(each.items_json) for each in recommender.recommend(queries, [UserState()] * len(ids))]
        right = [
            [group_of(e["item_id"]) == group_of(each) ^ partner for e in items]
            for each, items in zip(ids, lists, strict=True)
        ]
        assert sum(first for first, *_ in right) >= 0.98 * len(ids), kind
        assert sum(map(sum, right)) >= 0.9 * 3 * len(ids), kind
