"""The places of a list that are reserved: for the new items that are tried out, and for each of the user's tastes."""

import numpy as np

from polyrec.pipeline.candidates.exploring import UNTOUCHED_PLACES
from polyrec.pipeline.diversify.aggregator import Reservations
from polyrec.pipeline.kernel import best_first, kernel

NEW_ITEM = 1  # a label; interest i has the bit above it by i + 1
_COVERED_PLACES, _SPACING = 10, 3
_MOST_LOSS = 6.0  # in log-odds. Beyond it, a rule or the ranker has spoken against the taste


@kernel
def reserve(n: int, pinned: np.ndarray, labels: np.ndarray, new_items: int, claims: np.ndarray) -> Reservations:
    """New items are spread evenly below the top. Tastes get the last of the first ten, which cost least."""
    size = n if new_items else min(n, _COVERED_PLACES)
    reservations = Reservations(labels, np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size))
    for number in range(new_items):
        position = UNTOUCHED_PLACES + int((number + 0.5) * (n - UNTOUCHED_PLACES) / new_items)
        _book(reservations, pinned, UNTOUCHED_PLACES, position, NEW_ITEM, number + 1, np.inf)
    covered = min(n, _COVERED_PLACES)
    for interest in best_first(claims)[::-1]:
        owed = int(
            (claims[interest] * covered + 2) / 3
        )  # of ten: one from a share of a tenth, two from 0.4, three from 0.7
        for number in range(owed):
            position = covered - 1 - _SPACING * (owed - 1 - number)
            _book(reservations, pinned, 1, position, NEW_ITEM << (interest + 1), number + 1, _MOST_LOSS)
    return reservations


@kernel
def _book(
    reservations: Reservations, pinned: np.ndarray, first: int, position: int, label: int, count: int, loss: float
) -> None:
    """Takes the nearest free position from `first` on."""
    _, wanted, enough, most_loss = reservations
    for distance in range(len(wanted)):
        for at in (position - distance, position + distance):
            if first <= at < len(wanted) and not wanted[at] and (at >= len(pinned) or pinned[at] < 0):
                wanted[at], enough[at], most_loss[at] = label, count, loss
                return
