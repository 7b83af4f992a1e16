import numpy as np
import pytest

from benchmarks.experiments import Scenario, simulate
from polyrec.service.analytics.inference import Sums, check_split, compare


def share_of(users, hits):
    return Sums(users, hits, hits)


def test_identical_variants_are_rarely_declared_different():
    outcome = simulate(Scenario(users=2000), runs=100)
    assert outcome["declared_different"] <= 0.06
    assert outcome["declared_skewed"] == 0


def test_a_planted_lift_is_found():
    assert simulate(Scenario(lift=0.2), runs=10)["declared_better"] >= 0.9


def test_the_lift_interval_holds_at_every_look_and_agrees_with_the_verdict():
    random, missed = np.random.default_rng(0), 0
    for _ in range(200):
        hits = random.binomial(500, [0.1, 0.12], (20, 2)).cumsum(axis=0).tolist()
        looks = [compare(share_of(500 * n, a), share_of(500 * n, b), 1) for n, (a, b) in enumerate(hits, 1)]
        bounded = [(result, verdict) for result, verdict in looks if result.lift_low is not None]
        assert all((result.lift_low > 0) == (verdict == "better") for result, verdict in bounded)
        missed += any(not result.lift_low <= 0.2 <= result.lift_high for result, _ in bounded)
    assert missed <= 10


@pytest.mark.parametrize(
    ("control", "variant", "verdict"),
    [
        ((99, 0), (1000, 900), "too_early"),
        ((1000, 0), (1000, 0), "undecided"),
        ((9000, 45), (150, 0), "undecided"),
        ((9000, 0), (150, 1), "undecided"),
        ((1000, 0), (1000, 100), "better"),
        ((1000, 100), (1000, 0), "worse"),
    ],
)
def test_verdicts_on_scarce_clicks(control, variant, verdict):
    assert compare(share_of(*control), share_of(*variant), 1)[1] == verdict


def test_the_split_check_follows_the_weights():
    assert not check_split([0, 0], [0.5, 0.5]).skewed
    assert not check_split([90_100, 9900], [0.9, 0.1]).skewed
    assert check_split([51_000, 49_000], [0.5, 0.5]).skewed
