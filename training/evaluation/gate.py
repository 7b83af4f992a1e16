"""Decides whether a candidate may replace the live model. A difference counts only beyond its noise."""

from typing import Any, NamedTuple

from polyrec.training.evaluation.baselines import FOLLOWERS, NEIGHBOURS, POPULAR
from polyrec.training.evaluation.metrics import NDCG, RECALL, Mean, Scores
from polyrec.training.evaluation.scoring import MODEL, Evaluation

STANDARD_ERRORS = 2.5
LEAST_CASES = 30
# A lead over popularity that falls below this share of the live model's suggests damaged data.
LEAST_LEAD_KEPT = 0.25


class GateVerdict(NamedTuple):
    passed: bool
    reason: str


class Incumbent(NamedTuple):
    """The live model."""

    report: dict[str, Any]
    rolled_back_to: bool
    scores: Scores | None  # on the cases of events that it never read, if there are enough


def _below(figure: Mean, bar: float = 0.0) -> bool:
    return figure.value + STANDARD_ERRORS * figure.error < bar


def better_baselines(overall: Evaluation, metrics: tuple[str, ...] = (RECALL, NDCG)) -> list[str]:
    """A sentence for each way in which plain counting beats the model."""
    if len(overall.warm) < LEAST_CASES:
        return []
    return [
        f"The {name} baseline's {metric} is higher by {-lead.value:.3f}."
        for name in (POPULAR, FOLLOWERS, NEIGHBOURS)
        for metric in metrics
        if name in overall.scores
        and _below(lead := overall.scores[MODEL].lead_over(overall.scores[name], overall.warm, metric))
    ]


def judge(overall: Evaluation, recent: Evaluation, live: Incumbent, split: str) -> GateVerdict:
    """`recent` asks only about events that the live model never read."""
    if live.report.get("split") == "none" and not live.rolled_back_to:
        return GateVerdict(True, "The live model was made from the catalogue alone.")
    beats_live, reason = False, "There are too few new events to compare it with the live model."
    if live.scores:
        leads = {metric: recent.scores[MODEL].lead_over(live.scores, recent.warm, metric) for metric in (RECALL, NDCG)}
        differences = " and ".join(
            f"its {name} by {lead.value:+.3f} ± {lead.error:.3f}" for name, lead in leads.items()
        )
        reason = f"On {len(recent.warm)} cases of new events, it differs from the live model: {differences}."
        if any(map(_below, leads.values())):
            return GateVerdict(False, reason)
        beats_live = any(lead.value > STANDARD_ERRORS * lead.error for lead in leads.values())
    if live.rolled_back_to and not beats_live:
        return GateVerdict(
            False, f"The live model was rolled back to, so only a model that beats it replaces it. {reason}"
        )
    if split == "none":
        return GateVerdict(False, "There are too few events to learn from, where the live model had enough.")

    recalls = {row["name"]: row["metrics"][RECALL]["value"] for row in live.report.get("rows", ())}
    # Leads under different kinds of split, or over different baselines, do not compare.
    comparable = live.report.get("split") == split and POPULAR in recalls and recalls.keys() == overall.scores.keys()
    lead_before = recalls[MODEL] - recalls[POPULAR] if comparable else 0
    for evaluation, events in ((overall, "held-out events"), (recent, "the new events")):
        if len(evaluation.warm) >= LEAST_CASES and lead_before > 0:
            lead_now = evaluation.scores[MODEL].lead_over(evaluation.scores[POPULAR], evaluation.warm)
            if _below(lead_now, LEAST_LEAD_KEPT * lead_before):
                return GateVerdict(
                    False,
                    f"On {events}, its lead in {RECALL} over popular items is {lead_now.value:+.3f}, where the live "
                    f"model had {lead_before:+.3f}. Check that the new events have the right users and items.",
                )
    if (defeats := better_baselines(overall, (RECALL,))) and not beats_live:
        return GateVerdict(False, " ".join(defeats))
    return GateVerdict(True, reason)
