"""An experiment's report, from the sums over its users."""

import sqlite3
from collections.abc import Sequence
from typing import get_args

from polyrec.core.schema.analytics import Experiment, ExperimentReport, Figure, VariantResult, Verdict
from polyrec.service.analytics.arms import EMPTY, MODEL, OVERRIDDEN, read_traits
from polyrec.service.analytics.assignment import arms_in, expected_shares
from polyrec.service.analytics.findings import summary_of, warnings_of
from polyrec.service.analytics.inference import check_split, compare, estimate
from polyrec.service.analytics.moments import Moments, Sums
from polyrec.service.analytics.outcomes import read_moments

SHARES: tuple[Figure, ...] = ("click_through", "conversion", "credited_conversion")


def read_report(database: sqlite3.Connection, experiment: Experiment) -> ExperimentReport:
    report = report_of(experiment, read_moments(database, experiment))
    for result, arm in zip(report.results, arms_in(experiment), strict=True):
        traits = read_traits(database, arm)
        result.models, result.overridden = traits[MODEL], traits[OVERRIDDEN]
        result.empty_lists = sum(traits[EMPTY].values())
    report.warnings = warnings_of(report)
    return report


def first_report(experiment: Experiment) -> ExperimentReport:
    nobody = Moments(0, 0, dict.fromkeys(get_args(Figure), Sums()))
    report = report_of(experiment, [nobody] * len(experiment.variants))
    report.warnings = warnings_of(report)
    return report


def report_of(experiment: Experiment, arms: Sequence[Moments]) -> ExperimentReport:
    control, shares, users = arms[0], expected_shares(experiment), sum(arm.users for arm in arms)
    split = check_split([arm.users for arm in arms], shares)
    # Results that were final before outcomes were counted have only the purchases that lists were credited with.
    deciding: Figure = experiment.metric if experiment.metric in control.sums else "credited_conversion"
    results = []
    for number, (variant, arm) in enumerate(zip(experiment.variants, arms, strict=True)):
        metrics = {name: estimate(arm.sums.get(name, Sums()), name in SHARES) for name in get_args(Figure)}
        verdicts: dict[Figure, Verdict] = {}
        for name, sums in arm.sums.items() if number else ():
            lift, verdicts[name] = compare(control.sums[name], sums, len(arms) - 1)
            metrics[name].lift, metrics[name].lift_low, metrics[name].lift_high = lift
        results.append(
            VariantResult(
                variant=variant.name,
                users=arm.users,
                share=arm.users / users if users else None,
                expected_share=shares[number],
                lists=arm.lists,
                crossed_users=arm.crossed,
                metrics=metrics,
                verdict="control" if not number else "skewed" if split.skewed else verdicts[deciding],
            )
        )
    summary = summary_of(deciding, results)
    return ExperimentReport(
        **dict(experiment), running=not experiment.stopped_at, summary=summary, split=split, results=results
    )
