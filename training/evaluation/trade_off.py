"""The curve of accuracy against diversity, and the lambdas that it suggests."""

from typing import Any

import numpy as np

from polyrec.pipeline.recommender import LEAST_LAMBDA, Recommender
from polyrec.training.evaluation.metrics import DIVERSITY, DIVERSITY_AT_TEN, NDCG, RECALL, Scores
from polyrec.training.evaluation.scoring import Evaluation, Lister

LAMBDAS = (0.0, LEAST_LAMBDA, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
AFFORDABLE_LOSS = 0.02
_MOST_CASES = 1000
_UNMEASURED = 0.1, 0.02  # for ten and for 50, where there are no events to measure on


def trade_off(test: Evaluation, recommender: Recommender, unread: np.ndarray) -> dict[str, Any]:
    evaluation = Evaluation(test.replay, test.cases.take(test.warm[:_MOST_CASES]))
    if not len(cases := evaluation.warm):
        return {"curve": [], "suggested_lambda": _UNMEASURED[0], "suggested_lambda_at_50": _UNMEASURED[1]}

    def lists_at(diversity: float) -> Lister:
        return lambda moment: [result.products for result in moment.ask(diversity)]

    curve = list(evaluation.score(recommender, unread, {str(each): lists_at(each) for each in LAMBDAS}).values())
    at_ten = _largest_affordable(curve, cases, NDCG, DIVERSITY_AT_TEN)
    return {
        "curve": [
            {"lambda": each, "metrics": scores.summary(cases)} for each, scores in zip(LAMBDAS, curve, strict=True)
        ],
        "suggested_lambda": at_ten,
        "suggested_lambda_at_50": min(at_ten, _largest_affordable(curve, cases, RECALL, DIVERSITY)),
    }


def _largest_affordable(curve: list[Scores], cases: np.ndarray, accuracy: str, diversity: str) -> float:
    """The loss is taken at half a standard error above its mean, so that few cases suggest a cautious lambda."""
    plain, suggested = curve[1], LEAST_LAMBDA  # any lambda above 0 covers a user's tastes
    for each, scores in zip(LAMBDAS[2:], curve[2:], strict=True):
        loss = plain.lead_over(scores, cases, accuracy)
        if loss.value + loss.error / 2 > AFFORDABLE_LOSS * plain.per_case[accuracy].mean():
            break
        if scores.lead_over(plain, cases, diversity).value > 0:
            suggested = each
    return suggested
