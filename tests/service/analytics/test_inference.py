import numpy as np
import pytest

from benchmarks.experiments import ORDER_VALUES, Scenario, simulate
from polyrec.service.analytics.inference import check_split, compare, estimate
from polyrec.service.analytics.moments import Sums


def share_of(users, hits):
    return Sums(users, hits, hits)


def test_identical_variants_are_rarely_declared_different():
    outcome = simulate(Scenario(users=2000), runs=50)
    assert outcome["declared_different"] <= 0.06
    assert outcome["declared_skewed"] == 0


def test_a_planted_lift_is_found():
    assert simulate(Scenario(lift=0.2), runs=10)["declared_better"] >= 0.9


@pytest.mark.parametrize(("metric", "order_values"), [("conversion", "usual"), ("revenue_per_user", "heavy")])
def test_predicting_purchases_earns_credit_and_no_verdict(metric, order_values):
    outcome = simulate(Scenario(metric, users=3000, orders_per_user=0.5, order_values=order_values), runs=50)
    assert outcome["credit_differs"] == 1
    assert outcome["declared_different"] <= 0.06


def test_a_planted_rise_in_revenue_is_found():
    scenario = Scenario("revenue_per_user", lift=0.15, users=30_000, orders_per_user=1)
    assert simulate(scenario, runs=5)["declared_better"] == 1


def test_revenues_interval_holds_at_every_look_with_a_few_very_large_orders():
    random, users, missed = np.random.default_rng(0), 10_000, 0
    for _ in range(200):
        orders = ORDER_VALUES["heavy"](random, (30, 30))
        sums = zip(orders.sum(axis=1).cumsum(), np.square(orders).sum(axis=1).cumsum(), strict=True)
        looks = [estimate(Sums(users * day // 30, *both), is_share=False) for day, both in enumerate(sums, 1)]
        missed += any(not look.low <= 50 * 900 / users <= look.high for look in looks if look.low is not None)
    assert missed <= 10


@pytest.mark.parametrize("hits", [1, 50, 99])
def test_the_interval_of_a_share_is_one_of_shares(hits):
    result = estimate(share_of(100, hits), is_share=True)
    assert 0 < result.low < hits / 100 < result.high < 1


def test_the_lift_interval_holds_at_every_look_and_agrees_with_the_verdict():
    random, missed = np.random.default_rng(0), 0
    for _ in range(200):
        hits = random.binomial(500, [0.1, 0.12], (20, 2)).cumsum(axis=0).tolist()
        looks = [compare(share_of(500 * n, a), share_of(500 * n, b), 1) for n, (a, b) in enumerate(hits, 1)]
        bounded = [(result, verdict) for result, verdict in looks if result.low is not None]
        assert all((result.low > 0) == (verdict == "better") for result, verdict in bounded)
        missed += any(not result.low <= 0.2 <= result.high for result, _ in bounded)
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
