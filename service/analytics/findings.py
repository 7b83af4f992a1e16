"""What an experiment's results say, and what a reader must know before trusting them, in sentences."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from polyrec.core.schema.analytics import OUTCOMES, ExperimentReport, Figure, VariantResult
from polyrec.service.analytics.inference import MIN_USERS

NOTABLE_SHARE = 0.01  # of a variant's lists or users


def summary_of(deciding: Figure, results: Sequence[VariantResult]) -> str:
    control, *others = results
    metric, verdicts = deciding.replace("_", " "), {result.verdict for result in others}
    if "skewed" in verdicts:
        return (
            "The variants' sizes do not fit their weights, so the results cannot be trusted. "
            "Check that every worker can load each variant's model, then start a new experiment."
        )
    if decided := [result for result in others if result.verdict in ("better", "worse")]:
        findings = "; ".join(f"{result.variant} is {result.verdict} than {control.variant}" for result in decided)
        caveat = "" if deciding in OUTCOMES else " That is credit to lists, and no proof that people did more."
        return f"On {metric}, {findings}.{caveat}"
    if verdicts == {"too_early"}:
        return f"Too few users to tell: each variant needs at least {MIN_USERS}."
    return f"No variant is shown to differ from {control.variant} on {metric}."


def warnings_of(report: ExperimentReport) -> list[str]:
    return [warning for check in (_overrides, _empty_lists, _models, _twins, _measures) for warning in check(report)]


def _overrides(report: ExperimentReport) -> Iterator[str]:
    lists = sum(sum(result.models.values()) for result in report.results)
    for field in sorted({field for result in report.results for field in result.overridden}):
        overridden = sum(result.overridden.get(field, 0) for result in report.results)
        yield (
            f"Requests gave their own {field} for {overridden:,} of {lists:,} lists, so the variants did not differ "
            f"in it there. Leave {field} out of those requests."
        )


def _empty_lists(report: ExperimentReport) -> Iterator[str]:
    for result in report.results:
        if result.empty_lists > NOTABLE_SHARE * result.lists:
            yield f"{result.empty_lists:,} of the {result.lists:,} lists of {result.variant} were empty."


def _models(report: ExperimentReport) -> Iterator[str]:
    if changed := [result.variant for result in report.results if len(result.models) > 1]:
        yield (
            f"The live model changed during the experiment. The figures of {' and '.join(changed)} "
            "cover every model that served them."
        )


def _twins(report: ExperimentReport) -> Iterator[str]:
    """Variants are the same if their settings are, and so are the models that they turned out to get."""
    treatments = [
        (variant.model_dump(exclude={"name", "weight", "model_version"}), {*result.models} or variant.model_version)
        for variant, result in zip(report.variants, report.results, strict=True)
    ]
    for (one, first), (other, second) in combinations(zip(report.variants, treatments, strict=True), 2):
        if first == second:
            yield f"{one.name} and {other.name} are the same, so any difference between them is chance."


def _measures(report: ExperimentReport) -> Iterator[str]:
    users, crossed = (sum(getattr(one, field) for one in report.results) for field in ("users", "crossed_users"))
    if crossed > NOTABLE_SHARE * users:
        yield (
            f"{crossed:,} of {users:,} users met another variant after they logged in. They count in their first, "
            "which makes a true difference look smaller."
        )
    if report.metric not in OUTCOMES and any(variant.holdout for variant in report.variants):
        yield "A hold-out has no list to credit. Compare it on conversion or revenue per user."
    bought, earned = (any(one.metrics[name].value for one in report.results) for name in OUTCOMES)
    if report.metric == "revenue_per_user" and bought and not earned:
        yield "No purchase has had a value, so there is no revenue to compare. Send `value` with each purchase."
