"""Accuracy and diversity of lists, with their noise."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from polyrec.training.evaluation.cases import LIST_LENGTH

RECALL, HIT_RATE, NDCG, DIVERSITY, COVERAGE = "recall@50", "hit_rate@10", "ndcg@10", "diversity@50", "coverage@50"
_DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


class Estimate(NamedTuple):
    value: float
    error: float  # one standard error


def estimate(samples: np.ndarray) -> Estimate:
    error = samples.std(ddof=1) / math.sqrt(len(samples)) if len(samples) > 1 else 1.0
    return Estimate(round(float(samples.mean()), 5), round(float(error), 5))


class Scores:
    """Per-case figures of lists of products. Every case must have a target."""

    def __init__(self, lists: Sequence[np.ndarray], targets: Sequence[Collection[int]], categories: np.ndarray) -> None:
        self._lists, self._product_count = lists, len(categories)
        hits, diversity = np.zeros((len(lists), LIST_LENGTH)), np.zeros(len(lists))
        for case, (listed, wanted) in enumerate(zip(lists, targets, strict=True)):
            hits[case, : len(listed)] = [product in wanted for product in listed.tolist()]
            same = sum(math.comb(count, 2) for count in Counter(categories[listed].tolist()).values())
            diversity[case] = 1 - same / math.comb(len(listed), 2) if len(listed) > 1 else 0
        sizes = np.array([len(wanted) for wanted in targets], np.int64)
        self.per_case = {
            RECALL: hits.sum(1) / sizes,
            HIT_RATE: hits[:, :10].max(1),
            NDCG: hits[:, :10] @ _DISCOUNTS / np.cumsum(_DISCOUNTS)[np.minimum(sizes, 10) - 1],
            DIVERSITY: diversity,
        }

    def summary(self, cases: np.ndarray) -> dict[str, dict[str, float]]:
        figures = {name: estimate(values[cases]) for name, values in self.per_case.items()}
        # Coverage moves with the products that just one of the lists holds.
        uses = np.bincount(np.concatenate([self._lists[case] for case in cases]), minlength=self._product_count)
        figures[COVERAGE] = Estimate(float((uses > 0).mean()), math.sqrt((uses == 1).sum()) / self._product_count)
        return {name: figure._asdict() for name, figure in figures.items()}

    def lead_over(self, other: "Scores", cases: np.ndarray) -> Estimate:
        """The difference in recall, case by case."""
        return estimate(self.per_case[RECALL][cases] - other.per_case[RECALL][cases])
