"""Stage 4: the NDMF ranker's log-odds, to which steering, live trends and novelty are added."""

from collections.abc import Sequence

import numpy as np

from polyrec.pipeline.bundle.graphs import RANKER, Graph
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.query import Query
from polyrec.pipeline.rank.features import Features, compute_features
from polyrec.pipeline.rank.layout import STAT_RARITY, USER_BREADTH
from polyrec.pipeline.rank.novelty import UNKNOWN_BREADTH, long_tail_lift
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests


class Ranker:
    def __init__(self, model: Model) -> None:
        self._model = model
        # Without a graph, lists keep the order of retrieval.
        self._graph = Graph(model.folder / RANKER, few_shapes=False) if (model.folder / RANKER).exists() else None

    def features(self, users: Users, interests: Interests, candidates: Candidates) -> Features:
        model, manifest = self._model, self._model.manifest
        known = (
            model.tables,
            model.catalogue.arrays,
            model.scratch,
            manifest.cutoff,
            manifest.horizon,
            manifest.clusters,
        )
        return Features(*compute_features(users, interests, candidates, *known))

    def score(
        self, queries: Sequence[Query], users: Users, interests: Interests, candidates: Candidates, surprise: np.ndarray
    ) -> np.ndarray:
        features = None
        if interests.offsets.size and len(candidates.products):
            features, scores = self.features(users, interests, candidates), candidates.scores
            if self._graph:
                inputs = features._asdict() | {"attributes": users.attributes, "context": users.context}
                (scores,) = self._graph.run(inputs)
            scores = scores + candidates.shifts + surprise.take(candidates.products)
        else:
            scores = candidates.scores.copy()
        for user, query in enumerate(queries):
            if query.options.novelty:
                own = candidates.of(user)
                breadth = features.users[user, USER_BREADTH] if features else UNKNOWN_BREADTH
                rarity = self._model.tables.stats[candidates.products[own], STAT_RARITY]
                scores[own] += long_tail_lift(query.options.novelty, breadth, rarity)
        return scores
