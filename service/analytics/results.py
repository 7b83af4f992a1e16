"""An experiment's report, from the tallies of its users."""

import sqlite3
from collections.abc import Sequence

import orjson

from polyrec.core.impressions import user_tallies
from polyrec.core.schema.analytics import Experiment, ExperimentReport, VariantResult, Verdict
from polyrec.service.analytics.assignment import arm_of, expected_shares
from polyrec.service.analytics.inference import METRICS, MIN_USERS, Moments, check_split, compare, estimate, moments_of


def read_moments(database: sqlite3.Connection, arm: str) -> Moments:
    final = database.execute("SELECT moments FROM final_moments WHERE arm = ?", (arm,)).fetchone()
    return Moments(*orjson.loads(final[0])) if final else moments_of(user_tallies.read_tallies(database, arm))


def retire_arm(database: sqlite3.Connection, arm: str) -> None:
    """Keeps the results and forgets the users."""
    if not database.execute("SELECT 1 FROM final_moments WHERE arm = ?", (arm,)).fetchone():
        moments = orjson.dumps(tuple(read_moments(database, arm)))
        database.execute("INSERT INTO final_moments VALUES (?, ?)", (arm, moments))
        user_tallies.remove_arm(database, arm)


def read_report(database: sqlite3.Connection, experiment: Experiment) -> ExperimentReport:
    return report_of(
        experiment, [read_moments(database, arm_of(experiment, variant)) for variant in experiment.variants]
    )


def report_of(experiment: Experiment, arms: Sequence[Moments]) -> ExperimentReport:
    control, shares, users = arms[0], expected_shares(experiment), sum(arm.users for arm in arms)
    split = check_split([arm.users for arm in arms], shares)
    results = []
    for number, (variant, arm) in enumerate(zip(experiment.variants, arms, strict=True)):
        verdict: Verdict
        if number == 0:
            metrics, verdict = {metric: estimate(arm.of(metric)) for metric in METRICS}, "control"
        else:
            compared = {metric: compare(control.of(metric), arm.of(metric), len(arms) - 1) for metric in METRICS}
            metrics = {metric: result for metric, (result, _) in compared.items()}
            verdict = "skewed" if split.skewed else compared[experiment.metric][1]
        results.append(
            VariantResult(
                variant=variant.name,
                users=arm.users,
                share=arm.users / users if users else None,
                expected_share=shares[number],
                lists=arm.lists,
                metrics=metrics,
                verdict=verdict,
            )
        )
    summary = _summary(experiment, results)
    return ExperimentReport(
        **dict(experiment), running=not experiment.stopped_at, summary=summary, split=split, results=results
    )


def _summary(experiment: Experiment, results: Sequence[VariantResult]) -> str:
    control, *others = results
    metric, verdicts = experiment.metric.replace("_", " "), {result.verdict for result in others}
    if "skewed" in verdicts:
        return (
            "The variants' sizes do not fit their weights, so the results cannot be trusted. "
            "Check that every worker can load each variant's model, then start a new experiment."
        )
    decided = [result for result in others if result.verdict in ("better", "worse")]
    if decided:
        findings = "; ".join(f"{result.variant} is {result.verdict} than {control.variant}" for result in decided)
        return f"On {metric}, {findings}."
    if verdicts == {"too_early"}:
        return f"Too few users to tell: each variant needs at least {MIN_USERS}."
    return f"No variant is shown to differ from {control.variant} on {metric}."
