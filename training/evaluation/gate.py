"""Decides whether a candidate may replace the live model. A difference counts only beyond its noise."""

from typing import Any, NamedTuple

from polyrec.pipeline.recommender import Recommender
from polyrec.training.evaluation.metrics import RECALL, Estimate
from polyrec.training.evaluation.scoring import MODEL, NEIGHBOURS, POPULAR, Evaluation

STANDARD_ERRORS = 2.5
LEAST_CASES = 30
# A lead over popularity that falls below this share of the live model's suggests damaged data.
LEAST_LEAD_KEPT = 0.25


class Verdict(NamedTuple):
    passed: bool
    reason: str


def _below(figure: Estimate, bar: float = 0.0) -> bool:
    return figure.value + STANDARD_ERRORS * figure.error < bar


def better_baselines(overall: Evaluation) -> list[str]:
    """A sentence for each baseline that beats the model."""
    if len(overall.warm) < LEAST_CASES:
        return []
    leads = {
        name: overall.scores[MODEL].lead_over(overall.scores[name], overall.warm) for name in (POPULAR, NEIGHBOURS)
    }
    return [
        f"The {name} baseline's {RECALL} is higher by {-lead.value:.3f}."
        for name, lead in leads.items()
        if _below(lead)
    ]


def judge(
    overall: Evaluation, recent: Evaluation, live: Recommender, live_report: dict[str, Any], split: str
) -> Verdict:
    """`recent` asks only about events that the live model never read."""
    lead, reason = Estimate(0, 0), "There are too few new events to compare it with the live model."
    if len(recent.warm) >= LEAST_CASES:
        lead = recent.scores[MODEL].lead_over(recent.score_model(live), recent.warm)
        reason = (
            f"On {len(recent.warm)} users' new events, its {RECALL} differs from the live model's "
            f"by {lead.value:+.3f} ± {lead.error:.3f}."
        )
        if _below(lead):
            return Verdict(False, reason)

    recalls = {row["name"]: row["metrics"][RECALL]["value"] for row in live_report["rows"]}
    # Leads under different kinds of split do not compare.
    lead_before = recalls.get(MODEL, 0) - recalls.get(POPULAR, 0) if live_report["split"] == split else 0
    for evaluation, events in ((overall, "held-out events"), (recent, "the new events")):
        if len(evaluation.warm) >= LEAST_CASES and lead_before > 0:
            lead_now = evaluation.scores[MODEL].lead_over(evaluation.scores[POPULAR], evaluation.warm)
            if _below(lead_now, LEAST_LEAD_KEPT * lead_before):
                return Verdict(
                    False,
                    f"On {events}, its lead in {RECALL} over popular items is {lead_now.value:+.3f}, where the live "
                    f"model had {lead_before:+.3f}. Check that the new events have the right users and items.",
                )
    beats_live = lead.value > STANDARD_ERRORS * lead.error
    if (defeats := better_baselines(overall)) and not beats_live:
        return Verdict(False, " ".join(defeats))
    return Verdict(True, reason)
