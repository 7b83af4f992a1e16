"""Simulates experiments that someone looks at every day: python -m benchmarks.experiments [--runs N]

Users arrive over the month, come back, and differ widely in how often they visit and click. Assignment and reports
are the service's own.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import numpy as np

from polyrec.core.impressions import user_tallies
from polyrec.core.schema.analytics import Experiment, ExperimentReport, Metric, Variant
from polyrec.service.analytics.assignment import Assigner
from polyrec.service.analytics.inference import moments_of
from polyrec.service.analytics.results import report_of


@dataclass(frozen=True)
class Scenario:
    lift: float = 0  # of the last variant's chance of a click
    users: int = 20_000
    days: int = 30
    click_rate: float = 0.1
    weights: tuple[float, ...] = (1, 1)
    metric: Metric = "click_through"


SCENARIOS = (
    Scenario(),
    Scenario(users=2000, days=90),
    Scenario(click_rate=0.005, weights=(9, 1)),
    Scenario(weights=(1, 1, 1, 1)),
    Scenario(metric="clicks_per_user"),
    Scenario(metric="conversion"),
    Scenario(lift=0.2),
    Scenario(lift=0.2, users=5000),
)


def daily_reports(scenario: Scenario, seed: int) -> Iterator[ExperimentReport]:
    random, users = np.random.default_rng(seed), scenario.users
    variants = [Variant(name=str(number), weight=weight) for number, weight in enumerate(scenario.weights)]
    started = datetime.fromtimestamp(seed, UTC)
    experiment = Experiment(name="simulated", variants=variants, metric=scenario.metric, started_at=started)
    split = Assigner(experiment)
    arms = np.array([int(split.assign(f"u{user}").variant) for user in range(users)])

    first_day = random.integers(scenario.days, size=users)
    lists_a_day = random.lognormal(-2, 1, users)
    chance = random.beta(2, 2 / scenario.click_rate - 2, users)
    chance = np.minimum(chance * np.where(arms == len(variants) - 1, 1 + scenario.lift, 1), 1)
    tallies = np.zeros((users, user_tallies.COLUMNS), np.int64)
    for day in range(scenario.days):
        lists = random.poisson(lists_a_day * (first_day <= day)) + (first_day == day)
        clicked = random.binomial(lists, chance)
        tallies[:, user_tallies.LISTS] += lists
        tallies[:, user_tallies.CLICKED_LISTS] += clicked
        tallies[:, user_tallies.CLICKS] += clicked + random.poisson(clicked / 2)
        tallies[:, user_tallies.PURCHASES] += random.binomial(clicked, 0.1)
        yield report_of(experiment, [moments_of([tallies[arms == arm]]) for arm in range(len(variants))])


def simulate(scenario: Scenario, runs: int) -> dict[str, float | None]:
    """Shares of runs. Each run ends on the first day that shows a verdict, as an impatient reader would end it."""
    days, better, skewed = [], 0, 0
    for seed in range(runs):
        was_skewed = False
        for day, report in enumerate(daily_reports(scenario, seed), 1):
            was_skewed |= report.split.skewed
            if any(result.verdict in ("better", "worse") for result in report.results):
                days.append(day)
                better += report.results[-1].verdict == "better"
                break
        skewed += was_skewed
    return {
        "declared_different": len(days) / runs,
        "declared_better": better / runs,
        "declared_skewed": skewed / runs,
        "median_day": float(np.median(days)) if days else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    for scenario in SCENARIOS:
        print(json.dumps({**asdict(scenario), "runs": runs, **simulate(scenario, runs)}), flush=True)


if __name__ == "__main__":
    main()
