"""Scores a model on held-out cases beside the baselines."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from polyrec.pipeline.batch import Outcome
from polyrec.pipeline.candidates.sources import neighbours
from polyrec.pipeline.query import Route
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.splits import Cases
from polyrec.training.evaluation.cases import LIST_LENGTH, Questions
from polyrec.training.evaluation.metrics import DIVERSITY, RECALL, Scores

MODEL, RETRIEVAL, NEIGHBOURS, POPULAR = "polyrec", "retrieval only", "item neighbours", "popular"
LAMBDAS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
AFFORDABLE_LOSS = 0.02  # of recall, for the suggested lambda
_HISTORY_BANDS = ((1, 4), (5, 19), (20, 99), (100, None))
_MOST_CURVE_CASES = 2000

Lister = Callable[[Outcome, int], np.ndarray]


class Evaluation:
    """Only events that `counts` marks, of items that are listed now, are targets; cases without any are dropped."""

    def __init__(self, recommender: Recommender, questions: Questions, cases: Cases, counts: np.ndarray | bool = True):
        self._recommender, self._questions = recommender, questions
        arrays, listed = questions.catalogue.arrays, questions.catalogue.is_listed(slice(None), int(time.time()))
        listable = np.bincount(arrays.product_of[listed], minlength=questions.catalogue.product_count) > 0
        targets = questions.targets(cases, listable[questions.events.products] & counts)
        self.cases, self._targets = cases.take(np.flatnonzero(list(map(len, targets)))), list(filter(None, targets))
        self._categories = arrays.category[arrays.first_variant[: len(listable)]]
        self._lengths = questions.history_lengths(self.cases)
        self.warm, self.cold = np.flatnonzero(self._lengths), np.flatnonzero(self._lengths == 0)

    @cached_property
    def scores(self) -> dict[str, Scores]:
        personal = self._score({MODEL: _final_list, RETRIEVAL: _retrieved_list})
        return personal | self._score({NEIGHBOURS: self._neighbour_list, POPULAR: _final_list}, route="trending")

    def score_model(self, rival: Recommender) -> Scores:
        """Of any model, whose rows need not be those of the questions."""

        def in_own_rows(outcome: Outcome, user: int) -> np.ndarray:
            keys = rival.catalogue.arrays.item_keys[outcome.candidates.items[outcome.chosen[user]]]
            rows = self._questions.catalogue.rows_of(keys)
            return self._questions.catalogue.arrays.product_of[rows[rows >= 0]]

        return self._score({MODEL: in_own_rows}, recommender=rival)[MODEL]

    def rows(self, cases: np.ndarray) -> list[dict[str, Any]]:
        named = self.scores.items() if len(cases) else ()
        return [{"name": name, "metrics": scores.summary(cases)} for name, scores in named]

    def accuracy(self) -> dict[str, Any]:
        bands = {
            f"{low}-{high}" if high else f"{low}+": np.flatnonzero(
                (self._lengths >= low) & (self._lengths <= (high or np.inf))
            )
            for low, high in _HISTORY_BANDS
        }
        cold_rows = [row for row in self.rows(self.cold) if row["name"] != NEIGHBOURS]
        return {
            "test_users": len(self.warm),
            "rows": self.rows(self.warm),
            "by_history": [
                {"name": name, "users": len(at), "rows": self.rows(at)} for name, at in bands.items() if len(at)
            ],
            "cold": {"users": len(self.cold), "rows": cold_rows} if cold_rows else None,
        }

    def trade_off(self) -> dict[str, Any]:
        """The curve of accuracy against diversity, and the largest lambda on it that is affordable and of use."""
        chosen = self.warm[:_MOST_CURVE_CASES]
        curve: list[dict[str, Any]] = [
            {
                "lambda": weight,
                "metrics": self._score({MODEL: _final_list}, weight, chosen)[MODEL].summary(np.arange(len(chosen))),
            }
            for weight in (LAMBDAS if len(chosen) else ())
        ]
        suggested = 0.0
        for point in curve:
            figures, plain = point["metrics"], curve[0]["metrics"]
            if figures[RECALL]["value"] <= (1 - AFFORDABLE_LOSS) * plain[RECALL]["value"]:
                break
            if figures[DIVERSITY]["value"] > plain[DIVERSITY]["value"]:
                suggested = point["lambda"]
        return {"curve": curve, "suggested_lambda": suggested}

    def interests(self) -> dict[str, Any] | None:
        """How alike a user's interests are, and which share of the listed items each one wins."""
        cosines, wins = [], []
        for _, outcome in self._questions.ask(self._recommender, self.cases.take(self.warm[:_MOST_CURVE_CASES])):
            if outcome.batch.personal:
                directions = outcome.interests.vectors[..., :-1]
                directions = directions / (np.linalg.norm(directions, axis=-1, keepdims=True) + 1e-9)
                count = directions.shape[1]
                cosines += list((directions @ directions.mT)[:, *np.triu_indices(count, 1)].ravel())
                wins.append(np.bincount(outcome.candidates.nearest[np.concatenate(outcome.chosen)], minlength=count))
        if not wins:
            return None
        shares = np.sum(wins, 0) / max(np.sum(wins), 1)
        mean_cosine = round(float(np.mean(cosines)), 3) if cosines else 1.0
        return {"count": len(shares), "mean_cosine": mean_cosine, "win_shares": shares.round(3).tolist()}

    def _score(
        self,
        listers: dict[str, Lister],
        diversity: float = 0.0,
        chosen: np.ndarray | None = None,
        route: Route = "recommend",
        recommender: Recommender | None = None,
    ) -> dict[str, Scores]:
        chosen = np.arange(len(self._targets)) if chosen is None else chosen
        lists: dict[str, dict[int, np.ndarray]] = {name: {} for name in listers}
        for members, outcome in self._questions.ask(
            recommender or self._recommender, self.cases.take(chosen), diversity, route
        ):
            for name, lister in listers.items():
                lists[name] |= {case: lister(outcome, user) for user, case in enumerate(members)}
        targets = [self._targets[case] for case in chosen]
        return {
            name: Scores([found[at] for at in range(len(chosen))], targets, self._categories)
            for name, found in lists.items()
        }

    def _neighbour_list(self, outcome: Outcome, user: int) -> np.ndarray:
        """Filled up with popular items."""
        model, users = self._recommender.model, outcome.batch.users
        model.scratch.taken[users.blocked_for(user)] = True
        found = neighbours(users.history(user), LIST_LENGTH, model.tables, model.scratch)
        model.scratch.taken[users.blocked_for(user)] = False
        return np.array(
            list(dict.fromkeys([*found.tolist(), *_final_list(outcome, user).tolist()]))[:LIST_LENGTH], np.int32
        )


def _final_list(outcome: Outcome, user: int) -> np.ndarray:
    return outcome.candidates.products[outcome.chosen[user]]


def _retrieved_list(outcome: Outcome, user: int) -> np.ndarray:
    own = outcome.candidates.of(user)
    return outcome.candidates.products[own][np.argsort(-outcome.candidates.scores[own], kind="stable")[:LIST_LENGTH]]
