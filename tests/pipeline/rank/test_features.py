"""Each feature's value on a table of four products, for one user who chose product 0 a day ago and 1 a minute ago."""

from math import log, log1p, sqrt
from types import SimpleNamespace

import numpy as np
import pytest

from polyrec.core.bundle import FACTOR_NAMES, WIDTH
from polyrec.pipeline.bundle.model import Scratch, Tables
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.rank.features.definition import DECAYS, Inputs
from polyrec.pipeline.rank.features.table import USER_FEATURES, FeatureTable, candidate_features, names_of
from polyrec.pipeline.rank.features.words import words
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests
from tests.support.histories import count, live_state

DAY, NOW, HALF_LIFE = 86_400, 1_000_000, 10**7
STATISTICS = ["popularity", "newcomer_popularity", "cluster", "favourite"]
SHARES = [0.4, 0.3, 0.2, 0.1]  # on the popular list


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def inputs_for(past=(0, 1)):
    """Product p's vector is axis p, but for 3, which lies between 0 and 1. The candidates are 1, 2 and 3."""
    vectors = np.eye(4, WIDTH, dtype=np.float32)
    vectors[3, :4] = 0.6, 0.8, 0, 0
    stats = f32([[1, 5, 0, -1], [3, 6, 1, -1], [2, 7, 1, 0], [0, 8, -1, -1]])
    links = np.array([[0, 0], [0, 1], [1, 1], [1, 1]]), i32([2]), f32([[0.04, 0.09, 0.16]])  # from 1 to 2
    tables = Tables(vectors, stats, None, None, *links, f32([[0], [0.5]]), np.eye(WIDTH, 8, dtype=np.float32))
    # Ten people chose 1 and then 2 in context 1, and ten others chose only 3.
    live = count(
        live_state(HALF_LIFE, 4), [(person, product) for person in range(1, 11) for product in (1, 2)], context=1
    )
    count(live, [(person, 3) for person in range(11, 21)])
    model = SimpleNamespace(
        tables=tables,
        stat_columns={name: column for column, name in enumerate(STATISTICS)},
        manifest=SimpleNamespace(
            statistics=STATISTICS, horizon=DAY, clusters=4, half_life=HALF_LIFE, seconds_per_event=1
        ),
        catalogue=SimpleNamespace(arrays=SimpleNamespace(category=i32([0, 1, 0, -1]), first_variant=i32(range(4)))),
        scratch=Scratch(np.zeros(4, np.float32), np.zeros(4, np.int32), np.zeros((2, 3), np.float32)),
        live=live,
        popularity=SimpleNamespace(overall=SimpleNamespace(scores=np.log(f32(SHARES))), rising=i32([3])),
    )
    size, one = len(past), np.array([[1]])
    times, weights = np.array([NOW - DAY, NOW - 60][:size], np.uint32), f32([1, 4][:size])
    users = Users(
        np.array([0, size]),
        i32(past),
        times,
        weights,
        np.array([0, 0]),
        i32([]),
        np.array([min(size, 1)]),
        one,
        one,
        np.array([NOW]),
    )
    behaviour, present = vectors[None, [0, 1]] * bool(size), np.full((1, 2), bool(size), np.float32)
    interests = Interests(
        2 * vectors[None, :1],
        f32([[0]]),
        i32([[0]]),
        i32([[-1]]),
        f32([[1]]),
        f32([[0]]),
        f32([[0]]),
        behaviour,
        present,
    )
    pool = Candidates(
        np.array([0, 3]), i32([1, 2, 3]), i32([1, 2, 3]), f32([1, 0, 3]), f32([0] * 3), i32([0] * 3), i32([1] * 3)
    )
    return Inputs(model, users, interests, pool)


def last_share(decay):
    """Of the history: the last event weighs 4, whose root counts."""
    return 2 / (2 + decay)


def people(half_life, counts, total):
    return [log(each * half_life * HALF_LIFE / log(2) / total + 0.3) for each in counts]


FOLLOWING = 10 / (10 + 2)  # product 2's share of what came after 1
OF_CANDIDATES = {
    "retrieval": [-2, -3, 0],
    "nearest_interest": [0, 0, 1.2],
    "like_last": [1, 0, 0.8],
    **{f"like_history_{d}": [1 / (1 + d), 0, (0.8 + 0.6 * d) / (1 + d)] for d in DECAYS},
    **{
        f"{k}_{d}": [0, w * sqrt(last_share(d)), 0]
        for k, w in (("after", 0.2), ("before", 0.3), ("around", 0.4))
        for d in DECAYS
    },
    **{f"category_{d}": [sqrt(last_share(d)), sqrt(1 - last_share(d)), 0] for d in DECAYS},
    "segment_lift": [0, 0.5, 0],
    "newcomer_choice": [0, 0, 0],
    "own_count": [log(2), 0, 0],
    "own_recent": [log1p(1 / (1 + 60 / DAY) ** 2), 0, 0],
    "own_older": [log1p(1 / (1 + 10 / DAY) ** 2), 0, 0],
    "own_latest": [1, 0, 0],
    "own_weight": [log(5), 0, 0],
    "own_visit": [1, 0, 0],
    "popularity": [3, 2, 0],
    "newcomer_popularity": [6, 7, 8],
    **{f"people_{h:g}": people(h, [10, 10, 10], 30) for h in (0.125, 0.5, 2, 8, 32)},
    **{f"openers_{h:g}": people(h, [10, 0, 10], 20) for h in (0.125, 0.5, 2)},
    "popular_now": np.log(SHARES[1:]),
    "live_age": [log(0.02)] * 3,
    "idle_age": [log(0.002)] * 3,
    "surge": [0, 0, 0],
    **{
        f"{which}_after_{pace}": [0, log1p(FOLLOWING / 0.002), 0]
        for which in ("last", "recent")
        for pace in ("fast", "slow")
    },
    **{f"{which}_before_{pace}": [0, 0, 0] for which in ("last", "recent") for pace in ("fast", "slow")},
    "followed_widely": [0, log1p(sqrt(FOLLOWING / 2 / 0.002)), 0],
    "follower_lift": [0, log1p(FOLLOWING / 2 / (0.3 * 0.2)), 0],
    "follower_surge": [0, log1p(10 - 1.5), 0],
    **{f"context_lift_{pace}": np.log((np.array([10, 10, 0]) + 3) / (20 / 3 + 3)) for pace in ("fast", "slow")},
}
OF_USERS = {
    "cold": 0,
    "anonymous": 0,
    "length": log(2),
    "idle": log(61) / 10,
    "last_gap": log(DAY - 59) / 10,
    "span": log(DAY - 59) / 10,
    "last_weight": log(4),
    "in_visit": 1,
    "stale": 0,
    "visit_length": 0,
    "visit_gap": log(61) / 10,
    "mainstream": 3 * last_share(0.85) + 1 - last_share(0.85),
    "focus": (1 + 0.98**2) / 1.98**2,
    **dict(zip(FACTOR_NAMES, [0.98 / 1.98, 1 / 1.98, *[0] * 6], strict=True)),
    "breadth": log(3) / log(1000) / 2 + 2 / 4 / 2,
}
GROUPS = candidate_features(SimpleNamespace(statistics=STATISTICS))


def values(name, inputs):
    groups, rows = (USER_FEATURES, 1) if name in OF_USERS else (GROUPS, 3)
    found = FeatureTable(groups, [name]).of(inputs, rows)[:, 0]
    assert not any(array.any() for array in inputs.model.scratch)
    return found.tolist()


@pytest.fixture(scope="module")
def inputs():
    return inputs_for()


def test_every_feature_has_a_value_here():
    assert set(names_of(GROUPS)) - set(words.names) == set(OF_CANDIDATES)  # tests/pipeline/content has the words'
    assert set(names_of(USER_FEATURES)) == set(OF_USERS)


@pytest.mark.parametrize(
    ("name", "expected"), [*OF_CANDIDATES.items(), *((name, [value]) for name, value in OF_USERS.items())]
)
def test_a_features_value(inputs, name, expected):
    assert values(name, inputs) == pytest.approx(list(expected), abs=2e-3)


def test_a_user_without_history_gets_the_choice_of_newcomers_like_them():
    cold = inputs_for(past=())
    assert (values("newcomer_choice", cold), values("cold", cold), values("in_visit", cold)) == ([6, 7.5, 8], [1], [0])


def test_a_model_that_no_events_reach_is_stale():
    cold = inputs_for(past=())
    cold.users.asked_at[:] = 4 * HALF_LIFE
    assert values("stale", cold) == [1]


def test_a_sudden_crowd_is_a_surge_and_a_young_product_is_young():
    inputs = inputs_for()
    inputs.model.live = live = live_state(800, 4)
    live.assume_steady(f32([1, 1, 1, 0]))
    count(live, [(person, 3) for person in range(1, 31)])
    assert values("surge", inputs) == pytest.approx([0, 0, log1p((27.2 - 0.1 - 3 * sqrt(1.1)) / 3.1)], abs=0.02)
    assert values("live_age", inputs)[2] == pytest.approx(log(0.02 + 29 / 800), abs=1e-3)
