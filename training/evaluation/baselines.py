"""The plain methods that a model has to beat. They are recounted as the replay goes, so they are never stale."""

from collections.abc import Callable

import numpy as np

from polyrec.pipeline.batch import Outcome, Result
from polyrec.pipeline.candidates.retrieval import SOURCES
from polyrec.pipeline.rank.features.definition import Inputs
from polyrec.pipeline.rank.features.table import FeatureTable, candidate_features
from polyrec.training.evaluation.metrics import LIST_LENGTH
from polyrec.training.evaluation.replay import Moment

POPULAR, FOLLOWERS, NEIGHBOURS = "popular", "followers", "item neighbours"
_LIFT_WEIGHT = 0.5  # at 1, followers that few people made outweigh what is popular


def popular_lists(moment: Moment) -> list[np.ndarray]:
    return [result.products for result in moment.ask(bestsellers=True)]


def follower_lists(moment: Moment) -> list[np.ndarray]:
    """What came next to the recent items, blended with what is popular."""
    return _ordered_by(moment, "followers", ["popular_now", "follower_lift"], lambda table: table @ [1, _LIFT_WEIGHT])


def neighbour_lists(moment: Moment) -> list[np.ndarray]:
    """What training found near the recent items, filled up with what is popular."""
    names = ["popular_now", "after_0.85", "before_0.85", "around_0.85"]
    return _ordered_by(moment, "neighbours", names, lambda table: 1e-6 * table[:, 0] + (table[:, 1:] ** 2).sum(1))


def best_candidates(result: Result, scores: np.ndarray) -> np.ndarray:
    own = result.outcome.candidates.of(result.user)
    return result.outcome.candidates.products[own][np.argsort(-scores[own], kind="stable")[:LIST_LENGTH]]


def _ordered_by(
    moment: Moment, source: str, names: list[str], score: Callable[[np.ndarray], np.ndarray]
) -> list[np.ndarray]:
    model = moment.recommender.model
    table = FeatureTable(candidate_features(model.manifest), names)
    quotas = {each.name: 0 for each in SOURCES} | {"search": 1, source: LIST_LENGTH, "popular": LIST_LENGTH}

    def scores_of(outcome: Outcome) -> np.ndarray:
        inputs = Inputs(model, outcome.batch.users, outcome.interests, outcome.candidates)
        return score(table.of(inputs, len(outcome.scores)))

    results = moment.ask(quotas=quotas)
    scores = {key: scores_of(outcome) for key, outcome in {id(r.outcome): r.outcome for r in results}.items()}
    return [best_candidates(result, scores[id(result.outcome)]) for result in results]
