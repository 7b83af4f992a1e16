"""Splits, repeats, neighbours and statistics on events small enough to check by hand."""

from dataclasses import replace

import numpy as np
import pytest

from polyrec.pipeline.rank.layout import LINKS
from polyrec.training.build.diversity_factors import category_clusters, rarity
from polyrec.training.build.links import find_links
from polyrec.training.build.statistics import product_statistics
from polyrec.training.data.events import Events, spans
from polyrec.training.data.repeats import Repeats
from polyrec.training.data.splits import DAY, split_events, without_late_pauses
from polyrec.training.evaluation.metrics import DIVERSITY, NDCG, RECALL, Scores

TYPES, WEIGHTS = ["", "view", "purchase"], {"view": 1.0, "purchase": 4.0}
PRODUCTS = 200


def events_of(histories):
    """A history is a list of (product, time, type)."""
    products, times, names = zip(*(event for history in histories for event in history), strict=True)
    products, types = np.array(products, np.int32), np.array([TYPES.index(name) for name in names])
    starts, weights = np.cumsum([0, *map(len, histories)]), np.array([1, 1, 4], np.float32)[types]
    order = np.arange(len(products))
    return Events(
        starts, products, products, np.array(times, np.uint32), types, weights, 0 * order, order, np.array(TYPES)
    )


def random_events(drifting=False):
    rng = np.random.default_rng(0)
    days = np.sort(rng.integers(1, 100, (400, 20)))
    products = days * 2 + rng.integers(2, size=days.shape) if drifting else rng.integers(PRODUCTS, size=days.shape)
    return events_of(
        [[(p, d * DAY, "view") for p, d in zip(*user, strict=True)] for user in zip(products, days, strict=True)]
    )


def test_a_funnel_within_one_visit_is_one_target_and_no_return():
    repeats = Repeats(events_of([[(1, 100, "view"), (1, 160, "purchase"), (2, 200, "view")]] * 40), PRODUCTS)
    types = repeats.event_types(WEIGHTS)
    assert not any(kind.repeats for kind in types.values())
    assert repeats.gains(types)[:3].tolist() == [2, 0, 1]


def test_viewed_items_return_while_bought_ones_do_not():
    repeats = Repeats(events_of([[(1, DAY, "view"), (1, 3 * DAY, "purchase")]] * 40), PRODUCTS)
    types = repeats.event_types(WEIGHTS)
    assert (types["view"].repeats, types["purchase"].repeats) == (True, False)
    assert repeats.gains(types)[:2].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("drifting", "repeats", "kind"), [(False, False, "users"), (False, True, "time"), (True, False, "time")]
)
def test_no_target_reaches_its_folds_features(drifting, repeats, kind):
    events = random_events(drifting)
    split = split_events(events, repeats, np.random.default_rng(0))
    assert split.kind == kind and len(split.test.users)
    for fold, cases in [*((fold, fold.lessons) for fold in split.folds), (split.folds[-2], split.test)]:
        assert (cases.cuts >= fold.ends[cases.users]).all()
        products, hidden = events.products.copy(), spans(fold.ends, events.starts[1:])
        products[hidden] = 0
        is_return = np.zeros(len(products), np.bool_)
        features = [
            (*product_statistics(version, is_return, split, fold, PRODUCTS), *find_links(version, fold.ends, PRODUCTS))
            for version in (events, replace(events, products=products))
        ]
        assert all(map(np.array_equal, *features))


def test_a_live_event_does_not_age_an_old_export():
    events = random_events()
    assert np.array_equal(without_late_pauses(events).times, events.times)
    times = events.times.copy()
    times[-1] += 400 * DAY
    before, after = (
        split_events(version, True, np.random.default_rng(0))
        for version in (events, without_late_pauses(replace(events, times=times)))
    )
    assert (after.kind, after.horizon) == ("time", before.horizon)
    assert after.folds[-1].cutoff == before.folds[-1].cutoff + DAY


def test_links_know_their_direction():
    events = events_of([[(5, 1, "view"), (6, 2, "view")]] * 3)
    ends, linked, weights = find_links(events, events.starts[1:], PRODUCTS)
    (link,) = range(*ends[5])
    assert linked[link] == 6 and weights[link, LINKS.index("after")] > 0 == weights[link, LINKS.index("before")]


def test_rarity_falls_from_one_to_zero_with_popularity():
    factors = rarity(np.sort(np.random.default_rng(0).zipf(1.6, 2000)))
    assert (factors[0], factors[-1]) == (1, 0) and (np.diff(factors) <= 0).all()


def test_items_with_like_categories_share_a_cluster():
    kinds = [("a", "b"), ("a", "b", "c"), ("x", "y"), ()]
    one, like_it, other, none = category_clusters(kinds * 30, np.random.default_rng(0))[:4]
    assert one == like_it != other and none == -1


def test_metrics_by_hand():
    scores = Scores([np.array([0, 1, 2])], [{1, 3}], categories=np.array([7, 7, 8, 9])).per_case
    second = 1 / np.log2(3)
    assert [scores[name][0] for name in (RECALL, NDCG, DIVERSITY)] == pytest.approx(
        [1 / 2, second / (1 + second), 2 / 3]
    )
