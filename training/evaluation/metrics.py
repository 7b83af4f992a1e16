"""Accuracy and diversity of lists, with their noise."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

LIST_LENGTH = 50
RECALL, HIT_RATE, NDCG, COVERAGE = "recall@50", "hit_rate@10", "ndcg@10", "coverage@50"
DIVERSITY, DIVERSITY_AT_TEN = "diversity@50", "diversity@10"
_DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


class Mean(NamedTuple):
    value: float
    error: float  # one standard error


def mean_of(samples: np.ndarray) -> Mean:
    error = samples.std(ddof=1) / math.sqrt(len(samples)) if len(samples) > 1 else 1.0
    return Mean(round(float(samples.mean()), 5), round(float(error), 5))


def ndcg_at_ten(hits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of lists whose rows of `hits` mark the wanted items, each with so many targets in all."""
    return hits[:, :10] @ _DISCOUNTS[: hits.shape[1]] / np.cumsum(_DISCOUNTS)[np.minimum(targets, 10) - 1]


def _diversity(categories: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The share of each list's pairs whose categories differ."""
    listed = np.arange(categories.shape[1]) < lengths[:, None]
    differing = (categories[:, :, None] != categories[:, None]) & listed[:, :, None] & listed[:, None]
    return differing.sum((1, 2)) / np.maximum(listed.sum(1) * (listed.sum(1) - 1), 1)


class Scores:
    """Per-case figures of lists of products. Every case must have a target."""

    def __init__(self, lists: Sequence[np.ndarray], targets: Sequence[Collection[int]], categories: np.ndarray) -> None:
        self._lists, self._product_count = lists, len(categories)
        hits, kinds = np.zeros((len(lists), LIST_LENGTH)), np.zeros((len(lists), LIST_LENGTH), np.int32)
        for case, (listed, wanted) in enumerate(zip(lists, targets, strict=True)):
            hits[case, : len(listed)] = [product in wanted for product in listed.tolist()]
            kinds[case, : len(listed)] = categories[listed]
        sizes, lengths = (np.array(list(map(len, each)), np.int64) for each in (targets, lists))
        self.per_case = {
            RECALL: hits.sum(1) / sizes,
            HIT_RATE: hits[:, :10].max(1),
            NDCG: ndcg_at_ten(hits, sizes),
            DIVERSITY_AT_TEN: _diversity(kinds[:, :10], lengths),
            DIVERSITY: _diversity(kinds, lengths),
        }

    def summary(self, cases: np.ndarray) -> dict[str, dict[str, float]]:
        figures = {name: mean_of(values[cases]) for name, values in self.per_case.items()}
        # Coverage moves with the products that just one of the lists holds.
        _, uses = np.unique(np.concatenate([self._lists[case] for case in cases]), return_counts=True)
        figures[COVERAGE] = Mean(len(uses) / self._product_count, math.sqrt((uses == 1).sum()) / self._product_count)
        return {name: figure._asdict() for name, figure in figures.items()}

    def lead_over(self, other: "Scores", cases: np.ndarray, metric: str = RECALL) -> Mean:
        """The difference, case by case."""
        return mean_of(self.per_case[metric][cases] - other.per_case[metric][cases])
