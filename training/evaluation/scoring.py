"""Scores a model on held-out cases beside the baselines."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from polyrec.pipeline.batch import Result
from polyrec.pipeline.candidates.retrieval import SOURCES
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.cases import FIRST_CLICK, IN_A_VISIT, RETURNING, Cases, moments_of
from polyrec.training.evaluation import baselines
from polyrec.training.evaluation.baselines import FOLLOWERS, NEIGHBOURS, POPULAR
from polyrec.training.evaluation.metrics import Scores
from polyrec.training.evaluation.replay import Moment, Replay

MODEL, RETRIEVAL = "polyrec", "retrieval only"
_HISTORY_BANDS = ((1, 4), (5, 19), (20, 99), (100, None))
_MOMENTS = {"first click": FIRST_CLICK, "returning": RETURNING, "in a visit": IN_A_VISIT}
_AGE_BANDS = 4
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))

Lister = Callable[[Moment], list[np.ndarray]]


class Evaluation:
    """Only events that `counts` marks are targets; cases without any are dropped."""

    def __init__(self, replay: Replay, cases: Cases, counts: np.ndarray | None = None) -> None:
        self.replay, targets = replay, replay.targets(cases, counts)
        self.cases, self.targets = cases.take(np.flatnonzero(list(map(len, targets)))), list(filter(None, targets))
        self._lengths = self.cases.cuts - replay.events.starts[self.cases.users]
        self.warm, self.cold = np.flatnonzero(self._lengths), np.flatnonzero(self._lengths == 0)
        self.scores: dict[str, Scores] = {}
        self.results: dict[int, Result] = {}

    def score(self, recommender: Recommender, unread: np.ndarray, listers: dict[str, Lister]) -> dict[str, Scores]:
        """Of any model, whose rows need not be those of the replay's catalogue."""
        lists: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        for moment in self.replay.moments(recommender, self.cases, unread):
            for name, lister in listers.items():
                lists[name] |= zip(moment.numbers.tolist(), lister(moment), strict=True)
        catalogue = self.replay.catalogue
        # Only the tested model's own diversity is reported, and it has this catalogue's rows.
        categories = recommender.model.content.groups.of_item.take(
            catalogue.arrays.first_variant[: catalogue.product_count], mode="clip"
        )
        return {
            name: Scores([lists[name][at] for at in range(len(self.targets))], self.targets, categories)
            for name in listers
        }

    def score_beside_baselines(self, recommender: Recommender, unread: np.ndarray) -> None:
        def model_lists(moment: Moment) -> list[np.ndarray]:
            results = moment.ask()
            self.results |= zip(moment.numbers.tolist(), results, strict=True)
            return [result.products for result in results]

        def retrieved_lists(moment: Moment) -> list[np.ndarray]:
            results = (self.results[number] for number in moment.numbers.tolist())
            return [baselines.best_candidates(result, result.outcome.candidates.scores) for result in results]

        paired = {FOLLOWERS: baselines.follower_lists} if len(unread) else {NEIGHBOURS: baselines.neighbour_lists}
        listers: dict[str, Lister] = {
            MODEL: model_lists,
            RETRIEVAL: retrieved_lists,
            **paired,
            POPULAR: baselines.popular_lists,
        }
        self.scores = self.score(recommender, unread, listers)

    def score_rival(self, rival: Recommender, unread: np.ndarray) -> Scores:
        catalogue = self.replay.catalogue

        def in_own_rows(moment: Moment) -> list[np.ndarray]:
            lists = (catalogue.rows_of(rival.catalogue.arrays.item_keys[result.items]) for result in moment.ask())
            return [catalogue.arrays.product_of[rows[rows >= 0]] for rows in lists]

        return self.score(rival, unread, {MODEL: in_own_rows})[MODEL]

    def rows(self, cases: np.ndarray) -> list[dict[str, Any]]:
        named = self.scores.items() if len(cases) else ()
        return [{"name": name, "metrics": scores.summary(cases)} for name, scores in named]

    def accuracy(self, recommender: Recommender) -> dict[str, Any]:
        lengths, events, cases = self._lengths, self.replay.events, self.cases
        bands = {
            f"{low}-{high}" if high else f"{low}+": (lengths >= low) & (lengths <= (high or np.inf))
            for low, high in _HISTORY_BANDS
        }
        cold_rows = [row for row in self.rows(self.cold) if row["name"] not in (NEIGHBOURS, FOLLOWERS)]
        report = {
            "test_users": len(self.warm),
            "rows": self.rows(self.warm),
            "by_history": self._groups(bands),
            "cold": {"users": len(self.cold), "rows": cold_rows} if cold_rows else None,
            "sources": self._sources(),
        }
        if FOLLOWERS in self.scores:
            moments, model = moments_of(events, cases.cuts, cases.times), recommender.model
            groups = {name: moments == moment for name, moment in _MOMENTS.items()}
            groups["new item"] = ~model.tables.trained[events.products[cases.cuts]]
            report |= {
                "by_moment": self._groups(groups),
                "by_age": self._groups(_age_bands(cases.times - model.manifest.cutoff)),
            }
        return report

    def interests(self) -> dict[str, Any] | None:
        """How alike a user's interests are, and which share of the listed items each one wins."""
        personal = [
            result for result in map(self.results.__getitem__, self.warm.tolist()) if result.outcome.batch.personal
        ]
        if not personal:
            return None
        directions = np.array([outcome.interests.vectors[user, :, :-1] for outcome, user in personal])
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True) + 1e-9
        count = directions.shape[1]
        cosines = (directions @ directions.mT)[:, *np.triu_indices(count, 1)]
        wins = np.bincount(np.concatenate([r.outcome.candidates.nearest[r.chosen] for r in personal]), minlength=count)
        mean_cosine = round(float(cosines.mean()), 3) if cosines.size else 1.0
        return {"count": count, "mean_cosine": mean_cosine, "win_shares": (wins / max(wins.sum(), 1)).round(3).tolist()}

    def _groups(self, members: dict[str, np.ndarray]) -> list[dict[str, Any]]:
        places = ((name, np.flatnonzero(mask)) for name, mask in members.items())
        return [{"name": name, "users": len(at), "rows": self.rows(at)} for name, at in places if len(at)]

    def _sources(self) -> list[dict[str, Any]]:
        """Several may propose one product, so the shares add up to more than 1."""
        candidates, hits = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for case, result in self.results.items():
            tags = result.outcome.candidates.sources
            candidates.append(tags[result.outcome.candidates.of(result.user)])
            hits.append(tags[result.chosen[[product in self.targets[case] for product in result.products.tolist()]]])

        def share(tags: np.ndarray, number: int) -> float:
            return round(float((tags >> number & 1).sum() / max(len(tags), 1)), 3)

        of_candidates, of_hits = np.concatenate(candidates), np.concatenate(hits)
        return [
            {
                "name": source.name,
                "share_of_candidates": share(of_candidates, number),
                "share_of_hits": share(of_hits, number),
            }
            for number, source in enumerate(SOURCES)
            if share(of_candidates, number)
        ]


def _age_bands(ages: np.ndarray) -> dict[str, np.ndarray]:
    """Equal numbers of cases, by the time since the last event that the encoder read."""
    edges = np.unique(np.quantile(ages, np.linspace(0, 1, _AGE_BANDS + 1)[1:])) if len(ages) else np.zeros(0)
    name, seconds = next((unit for unit in _UNITS if edges.max(initial=0) >= _AGE_BANDS * unit[1]), _UNITS[-1])
    bands = np.searchsorted(edges, ages)
    return {f"up to {edge / seconds:.3g} {name}": bands == band for band, edge in enumerate(edges)}
