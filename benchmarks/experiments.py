"""Simulates experiments that someone looks at every day: python -m benchmarks.experiments [--runs N] [--only WORD]

Users arrive over the month, come back, and differ widely in how often they visit, click and buy. The sums and the
reports are the service's own.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import numpy as np

from polyrec.core.impressions.experiment_users import TALLIES
from polyrec.core.schema.analytics import Experiment, ExperimentReport, Metric, Variant
from polyrec.service.analytics.assignment import expected_shares
from polyrec.service.analytics.moments import Moments, moments_of
from polyrec.service.analytics.results import report_of

# Orders' values, each with a mean of 50. The heavy tail's variance is infinite: a thousandth of its orders hold a tenth
# of the revenue.
ORDER_VALUES = {
    "usual": lambda random, size: 50 * random.lognormal(-0.32, 0.8, size),
    "wide": lambda random, size: 50 * random.lognormal(-1.125, 1.5, size),
    "heavy": lambda random, size: 50 / 3 * (1 + random.pareto(1.5, size)),
}
PREDICTED = (0.1, 0.55)  # the share of purchases that the other variants' lists, and the last one's, had foreseen


@dataclass(frozen=True)
class Scenario:
    metric: Metric = "click_through"
    lift: float = 0  # of the last variant's chance of a click, and of an order
    users: int = 20_000
    days: int = 30
    click_rate: float = 0.1
    orders_per_user: float = 0.12  # by the last day; about a tenth of the users buy
    order_values: str = "usual"
    weights: tuple[float, ...] = (1, 1)


SCENARIOS = (
    Scenario(),
    Scenario(users=2000, days=90),
    Scenario(click_rate=0.005, weights=(9, 1)),
    Scenario(weights=(1, 1, 1, 1)),
    Scenario("clicks_per_user"),
    Scenario(lift=0.2),
    Scenario(lift=0.2, users=5000),
    Scenario("conversion"),
    *(Scenario("revenue_per_user", order_values=values) for values in ORDER_VALUES),
    Scenario("revenue_per_user", order_values="heavy", weights=(9, 1)),
    Scenario("revenue_per_user", order_values="heavy", users=2000),
    *(Scenario("revenue_per_user", lift=0.15, users=users) for users in (50_000, 100_000)),
    Scenario("revenue_per_user", lift=0.15, users=500_000, order_values="wide"),
)


def simulated_days(scenario: Scenario, random: np.random.Generator, users: int, is_last: bool) -> Iterator[Moments]:
    """One variant's Moments at the end of each day."""
    days, boost = scenario.days, 1 + scenario.lift * is_last
    arrived = np.sort(random.integers(days, size=users))

    def occasions(rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Who does something and on which day, at so many times a day from their arrival."""
        who = np.repeat(np.arange(users), random.poisson(rates * (days - arrived)))
        return who, random.integers(arrived[who], days)

    visitors, visit_days = occasions(random.lognormal(-2, 1, users))
    visitors, visit_days = np.append(np.arange(users), visitors), np.append(arrived, visit_days)
    chance = random.beta(2, 2 / scenario.click_rate - 2, users) * boost
    clicked = random.random(len(visitors)) < chance[visitors]
    clicks = clicked * (1 + random.poisson(0.5, len(clicked)))
    buyers, order_days = occasions(random.exponential(boost * scenario.orders_per_user * 2 / (days + 1), users))
    values = ORDER_VALUES[scenario.order_values](random, len(buyers))
    foreseen = random.random(len(buyers)) < PREDICTED[is_last]

    tallies, orders, revenue = np.zeros(users, TALLIES.dtype), np.zeros(users), np.zeros(users)
    for day in range(days):
        visits, bought = np.flatnonzero(visit_days == day), np.flatnonzero(order_days == day)
        for field, amounts in (("lists", 1), ("clicked_lists", clicked[visits]), ("clicks", clicks[visits])):
            np.add.at(tallies[field], visitors[visits], np.uint32(amounts))
        np.add.at(tallies["credited_purchases"], buyers[bought], foreseen[bought])
        np.add.at(orders, buyers[bought], 1)
        np.add.at(revenue, buyers[bought], values[bought])
        entered = np.searchsorted(arrived, day, side="right")
        yield moments_of(tallies[:entered], orders[:entered], revenue[:entered])


def daily_reports(scenario: Scenario, seed: int) -> Iterator[ExperimentReport]:
    random = np.random.default_rng(seed)
    variants = [Variant(name=str(number), weight=weight) for number, weight in enumerate(scenario.weights)]
    experiment = Experiment(name="simulated", variants=variants, metric=scenario.metric, started_at=datetime.now(UTC))
    sizes = random.multinomial(scenario.users, expected_shares(experiment)).tolist()
    arms = [simulated_days(scenario, random, size, at == len(sizes) - 1) for at, size in enumerate(sizes)]
    return (report_of(experiment, moments) for moments in zip(*arms, strict=True))


def simulate(scenario: Scenario, runs: int) -> dict[str, float | None]:
    """Shares of runs. A run's verdict is the first that it shows, as an impatient reader would take it."""
    days, counts = [], dict.fromkeys(("declared_better", "declared_skewed", "lift_missed", "credit_differs"), 0)
    for seed in range(runs):
        reports = list(daily_reports(scenario, seed))
        decided = [day for day, one in enumerate(reports) if {"better", "worse"} & {r.verdict for r in one.results}]
        days += decided[:1]
        lifts = [report.results[-1].metrics[scenario.metric] for report in reports]
        counts["declared_better"] += bool(decided) and reports[decided[0]].results[-1].verdict == "better"
        counts["declared_skewed"] += any(report.split.skewed for report in reports)
        bounded = [lift for lift in lifts if lift.lift_low is not None]
        counts["lift_missed"] += any(not lift.lift_low <= scenario.lift <= lift.lift_high for lift in bounded)
        counts["credit_differs"] += (reports[-1].results[-1].metrics["credited_conversion"].lift_low or 0) > 0
    shares = {name: count / runs for name, count in {"declared_different": len(days), **counts}.items()}
    return shares | {"median_day": float(np.median(days)) + 1 if days else None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500, help="at 20,000 users; larger scenarios get fewer")
    parser.add_argument("--only", default="", help="a word that a scenario's metric must contain")
    arguments = parser.parse_args()
    for scenario in SCENARIOS:
        if arguments.only in scenario.metric:
            runs = max(arguments.runs * 20_000 // max(scenario.users, 20_000), 1)
            print(json.dumps({**asdict(scenario), "runs": runs, **simulate(scenario, runs)}), flush=True)


if __name__ == "__main__":
    main()
