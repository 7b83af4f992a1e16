"""The candidates of a batch, and the kernels that score and trim one user's stretch of them."""

from typing import NamedTuple

import numpy as np

from polyrec.pipeline.candidates.pooling import pooled
from polyrec.pipeline.kernel import inner, kernel, prefetch


class Candidates(NamedTuple):
    """User u's candidates are at starts[u] : starts[u + 1] of the other arrays."""

    starts: np.ndarray
    products: np.ndarray
    items: np.ndarray  # the variant to show
    scores: np.ndarray  # the retrieval score, or the log count on a popular list
    shifts: np.ndarray  # what steering adds to it
    nearest: np.ndarray  # the nearest interest, or -1

    def of(self, user: int) -> slice:
        return slice(self.starts[user], self.starts[user + 1])


class Taste(NamedTuple):
    """How one user scores products. Without interests, that is by popularity."""

    interests: np.ndarray
    offsets: np.ndarray
    steering: np.ndarray
    pooling: int
    per_level: int
    vectors: np.ndarray
    popularity: np.ndarray


@kernel
def score(pool: Candidates, start: int, end: int, taste: Taste, taken: np.ndarray) -> int:
    """Scores newly admitted candidates and drops those of muted interests; returns the new end."""
    _, products, items, scores, shifts, nearest = pool
    interests, offsets, steering, pooling, per_level, vectors, popularity = taste
    logits = np.empty(len(interests), np.float32)
    kept = start
    prefetch(vectors, products[start : end if len(interests) else start])
    for at in range(start, end):
        product, winner, shift = products[at], -1, np.float32(0)
        if len(interests):
            winner = 0
            for interest in range(len(interests)):
                logits[interest] = inner(interests, interest, vectors, product) + offsets[interest]
                if logits[interest] > logits[winner]:
                    winner = interest
            value, shift = pooled(logits, logits[winner], pooling, per_level), steering[winner]
        else:
            value = popularity[product]
        if shift == -np.inf:
            taken[product] = False
        else:
            products[kept], items[kept] = product, items[at]
            scores[kept], shifts[kept], nearest[kept] = value, shift, winner
            kept += 1
    return kept


@kernel
def kth_largest(values: np.ndarray, k: int) -> np.float32:
    """Counting from 1. It reorders `values`."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[(low + high) // 2], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if k - 1 <= right:
            high = right
        elif k - 1 >= left:
            low = left
        else:
            break
    return values[k - 1]


@kernel
def keep(pool: Candidates, start: int, end: int, margins: np.ndarray, limit: int, taken: np.ndarray) -> int:
    """Keeps the candidates whose margin is positive, and of those at 0 as many as `limit` leaves room for."""
    _, products, items, scores, shifts, nearest = pool
    for margin in margins:
        limit -= margin > 0
    kept = start
    for at in range(start, end):
        margin = margins[at - start]
        if margin > 0 or (margin == 0 and limit > 0):
            limit -= margin == 0
            products[kept], items[kept] = products[at], items[at]
            scores[kept], shifts[kept], nearest[kept] = scores[at], shifts[at], nearest[at]
            kept += 1
        else:
            taken[products[at]] = False
    return kept


@kernel
def steered_scores(pool: Candidates, start: int, end: int) -> np.ndarray:
    values = np.empty(end - start, np.float32)
    for at in range(start, end):
        values[at - start] = pool.scores[at] + pool.shifts[at]
    return values


@kernel
def keep_best(pool: Candidates, start: int, end: int, count: int, taken: np.ndarray) -> int:
    if end - start <= count:
        return end
    bar, margins = kth_largest(steered_scores(pool, start, end), count), steered_scores(pool, start, end)
    for at in range(len(margins)):
        margins[at] -= bar
    return keep(pool, start, end, margins, count, taken)
