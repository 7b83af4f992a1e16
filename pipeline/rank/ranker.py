"""The rank stage: the NDMF ranker's log-odds, to which unlearned features, steering and novelty are added."""

import logging

import numpy as np

from polyrec.core.bundle import RankerInputs
from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.graphs import RANKER, Graph
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.rank.features.definition import Inputs
from polyrec.pipeline.rank.features.table import USER_FEATURES, FeatureTable, candidate_features, names_of
from polyrec.pipeline.rank.kinds import of_kind
from polyrec.pipeline.rank.novelty import long_tail_lift
from polyrec.pipeline.users.interests import Interests

log = logging.getLogger(__name__)


class Ranker:
    """Without a graph, or with one that asks for a feature that is gone, lists keep the order of retrieval."""

    def __init__(self, model: Model) -> None:
        self._model, groups = model, candidate_features(model.manifest)
        wanted = model.manifest.ranker if (model.folder / RANKER).exists() else None
        if wanted and (
            gone := {*wanted.candidates} - {*names_of(groups)} | {*wanted.users} - {*names_of(USER_FEATURES)}
        ):
            log.warning(
                "Model %s is served without its ranker, which needs %s. Train again.", model.manifest.version, min(gone)
            )
            wanted = None
        self._graph = Graph(model.folder / RANKER, few_shapes=False) if wanted else None
        self._wanted = wanted = wanted or RankerInputs(candidates=[], users=[])
        self._candidates = FeatureTable(groups, wanted.candidates)
        self._users, self._breadth = FeatureTable(USER_FEATURES, wanted.users), FeatureTable(USER_FEATURES, ["breadth"])
        weights = {name: weight for group in groups for name, weight in group.unlearned_weights.items()}
        weights = {
            name: weight for name, weight in (weights | model.manifest.blend).items() if name not in wanted.candidates
        }
        self._unlearned, self._weights = (
            FeatureTable(groups, list(weights)),
            np.array(list(weights.values()), np.float32),
        )

    def score(self, batch: Batch, interests: Interests, candidates: Candidates) -> np.ndarray:
        inputs, count = Inputs(self._model, batch.users, interests, candidates), len(candidates.products)
        scores = candidates.scores
        if count and self._graph and (batch.personal or (batch.mode == "anonymous" and self._wanted.anonymous)):
            (scores,) = self._graph.run(
                {
                    "candidates": self._candidates.of(inputs, count),
                    "owners": np.arange(len(batch.sizes)).repeat(candidates.starts[1:] - candidates.starts[:-1]),
                    "users": self._users.of(inputs, len(batch.sizes)),
                    "attributes": batch.users.attributes,
                    "context": batch.users.context,
                }
            )
        if len(self._weights) and batch.mode in ("personal", "anonymous"):
            scores = scores + self._unlearned.of(inputs, count) @ self._weights
        if batch.kind:
            scores = of_kind(self._model, batch, candidates, scores)
        scores = scores + candidates.shifts
        if any(query.options.novelty for query in batch.queries):
            breadths = self._breadth.of(inputs, len(batch.sizes))[:, 0]
            rarity = self._model.tables.stats[candidates.products, self._model.stat_columns["rarity"]]
            for user, query in enumerate(batch.queries):
                own = candidates.of(user)
                scores[own] += long_tail_lift(query.options.novelty, breadths[user], rarity[own])
        return scores
