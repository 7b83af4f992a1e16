"""The orders of what is popular, rising and trending, kept current from the live state."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.catalogue.growing import load_shared
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.live.counts import COUNT_COLUMNS, LEVELS, UPDATED, Counts, now_tick, read_counts, surge
from polyrec.pipeline.live.state import LiveState

TREND_SECONDS = 3 * 86_400  # older events make no trend
_LEVEL_WEIGHTS = (0.0, 0.35, 0.35, 0.15, 0.05)
_TRAINED_WEIGHT = 1 - sum(_LEVEL_WEIGHTS)
_LEAST_SHARE = 1e-9
_TRAINED_LEADERS = 5000
_TREND_LEAD = 100.0  # in log-odds: whatever was chosen lately comes before all that was not


class Popular(NamedTuple):
    scores: np.ndarray  # each product's log share
    leaders: np.ndarray  # the best products by score


class Popularity:
    """Only the bundle's leaders and the latest events' products are scored anew, so the catalogue's size is no cost."""

    def __init__(self, folder: Path) -> None:
        self.trained_counts, self._order, self.spread = (
            load_shared(folder / f"popular_{name}.npy") for name in ("counts", "order", "spread")
        )
        self._total = max(float(self.trained_counts.sum()), _LEAST_SHARE)
        self._trained = self._overall = self._trending = np.zeros(0, np.float32)

    def refresh(self, live: LiveState, product_keys: np.ndarray) -> None:
        """Call it after the state has changed or grown."""
        if len(self._trained) < len(live.counts.people):
            self._trained = np.full(len(live.counts.people), math.log(_LEAST_SHARE), np.float32)
            self._trained[: len(self.trained_counts)] = np.log(self.trained_counts / self._total + _LEAST_SHARE)
            self._overall, self._trending = self._trained.copy(), self._trained.copy()
        else:
            self._overall[self._contenders] = self._trending[self._contenders] = self._trained[self._contenders]
        latest = live.activity.latest[1:]
        contenders = np.unique(np.concatenate([latest[latest > 0] - 1, self._order[:_TRAINED_LEADERS]]))
        # Workers may number new products differently, so ties go by key.
        self._contenders: np.ndarray = contenders[np.argsort(product_keys[contenders])]
        scores, surges = _scores(live.counts, self._contenders, self._trained)
        self._overall[self._contenders] = scores
        self.overall = Popular(self._overall, self._by(scores))
        self.rising = self._by(surges)[: np.count_nonzero(surges)]
        self._activity, self._trending_in = live.activity, (-1, self.overall)

    def trending(self, now: int) -> Popular:
        if self._trending_in[0] != now // 60:
            people, last = self._activity.trends[self._contenders].T
            ages = now // 60 * 60 - last
            recent = _TREND_LEAD + np.log(people + _LEAST_SHARE) - ages * math.log(2) / self._activity.trend_seconds
            scores = np.maximum(
                np.where(ages < TREND_SECONDS, np.maximum(recent, 0), -np.inf), self._overall[self._contenders]
            )
            self._trending[self._contenders] = scores
            self._trending_in = now // 60, Popular(self._trending, self._by(scores))
        return self._trending_in[1]

    def _by(self, scores: np.ndarray) -> np.ndarray:
        return self._contenders[np.argsort(-scores, kind="stable")]


@kernel
def _scores(counts: Counts, products: np.ndarray, trained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    people, ticks, totals, half_life = counts
    scores, surges = np.empty(len(products), np.float32), np.empty(len(products), np.float32)
    faded, tick = np.empty(COUNT_COLUMNS), now_tick(counts)
    for at, product in enumerate(products):
        read_counts(people, product, (tick - ticks[product, UPDATED]) / half_life, faded)
        share = _TRAINED_WEIGHT * math.exp(trained[product])
        for level in range(LEVELS):
            share += _LEVEL_WEIGHTS[level] * faded[level] / totals[level]
        scores[at], surges[at] = math.log(share), surge(faded, totals)
    return scores, surges
