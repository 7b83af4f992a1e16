"""What is popular: the model's counts, joined by live events."""

from typing import NamedTuple

import numpy as np

from polyrec.core.records import Trends
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.catalogue.growing import load_shared

# The model's tenth item weighs as much as this many live clicks, so that today's story can lead and one click cannot.
TENTH_ITEM_CLICKS = 20
_LEAST_COUNT = 1e-3
_LEADERS = 5000
NO_TRENDS = Trends(np.zeros(0, np.uint64), np.zeros(0, np.float32))


class Popular(NamedTuple):
    scores: np.ndarray  # each product's log count
    leaders: np.ndarray  # the best products by score, live ones included
    order: np.ndarray  # every product of the bundle, by the model's count
    spread: np.ndarray  # the same in rounds: each category's best, then each one's second, and so on


class Popularity:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._counts, self._order, self._spread = (
            load_shared(model.folder / f"popular_{name}.npy") for name in ("counts", "order", "spread")
        )
        self._clicks_per_count = TENTH_ITEM_CLICKS / max(self._counts[self._order[:10]].min(), _LEAST_COUNT)
        self.update(NO_TRENDS)

    def update(self, trends: Trends) -> None:
        self._trends = trends
        catalogue = self._model.catalogue
        items = catalogue.rows_of(trends.items)
        live, inverse = np.unique(catalogue.arrays.product_of[items[items >= 0]], return_inverse=True)
        clicks = np.bincount(inverse, trends.counts[items >= 0], len(live))
        counts = np.zeros(len(self._model.tables.vectors), np.float32)
        counts[: len(self._counts)] = self._counts * self._clicks_per_count
        expected = counts[live] * clicks.sum() / max(counts.sum(), _LEAST_COUNT)

        # How far live activity outruns what the model expects; added to personal scores.
        self.surprise = np.zeros(len(counts), np.float32)
        self.surprise[live] = np.log((clicks + TENTH_ITEM_CLICKS) / (expected + TENTH_ITEM_CLICKS)).clip(min=0)
        counts[live] += clicks
        overall = np.log(counts + _LEAST_COUNT)
        trending = overall.copy()
        trending[live] = overall.max() + np.log1p(clicks)
        contenders = np.union1d(live, self._order[:_LEADERS]).astype(np.int32)
        self.overall, self.trending = (
            Popular(scores, contenders[np.argsort(-scores[contenders], kind="stable")], self._order, self._spread)
            for scores in (overall, trending)
        )

    def cover_new_products(self) -> None:
        if len(self.surprise) < len(self._model.tables.vectors):
            self.update(self._trends)
