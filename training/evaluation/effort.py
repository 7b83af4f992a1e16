"""Finds how many candidates this shop's lists need: the fewest that cost no accuracy."""

from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.splits import Cases
from polyrec.training.evaluation.cases import Questions
from polyrec.training.evaluation.metrics import RECALL
from polyrec.training.evaluation.scoring import Evaluation

EFFORTS = (2.0, 1.0, 0.5, 0.25)
_AFFORDABLE_LOSS = 0.01  # of recall, which the loss plus its standard error must stay below
_LEAST_CASES = 200


def choose_effort(recommender: Recommender, questions: Questions, cases: Cases) -> float:
    """Also sets it on the recommender."""
    manifest, chosen = recommender.model.manifest, EFFORTS[0]
    evaluation = Evaluation(recommender, questions, cases)
    if len(evaluation.warm) >= _LEAST_CASES:
        manifest.effort = chosen
        most = evaluation.score_model(recommender)
        affordable = _AFFORDABLE_LOSS * most.per_case[RECALL][evaluation.warm].mean()
        for manifest.effort in EFFORTS[1:]:
            if sum(most.lead_over(evaluation.score_model(recommender), evaluation.warm)) > affordable:
                break
            chosen = manifest.effort
    manifest.effort = chosen
    return chosen
