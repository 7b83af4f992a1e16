"""ComiRec's greedy aggregator, which also honours pins, caps and reserved places."""

from typing import NamedTuple

import numpy as np

from polyrec.pipeline.kernel import best_first, kernel, lean

ON_MERIT, PINNED, RESERVED = range(3)  # how an item came by its place
_CHOSEN, _NEXT = range(2)  # the columns of the scratch space


class Constraints(NamedTuple):
    """One list's pins and caps, over its own candidates."""

    pinned: np.ndarray  # for each position of the list a candidate, or -1; it may be shorter than the list
    groups: np.ndarray  # [caps, candidates]: each candidate's group under each cap, from 0, or -1
    caps: np.ndarray  # how many of one group the list may hold


class Reservations(NamedTuple):
    """A position goes to the best candidate with its label, unless the list has enough of those by then."""

    labels: np.ndarray  # per candidate, a bit for each label that it has
    wanted: np.ndarray  # per position, a label's bit or 0; it may be shorter than the list
    enough: np.ndarray  # per position
    most_loss: np.ndarray  # per position: how far the candidate may fall short of the best one


_NONE = np.zeros(0, np.int64)
UNCONSTRAINED = Constraints(_NONE, np.zeros((0, 0), np.int64), _NONE)
UNRESERVED = Reservations(_NONE, _NONE, _NONE, np.zeros(0))


@kernel
def aggregate(
    scores: np.ndarray,
    categories: np.ndarray,
    n: int,
    diversity: float,
    constraints: Constraints,
    reservations: Reservations,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Repeatedly takes the candidate with the best score - diversity * (chosen items of its category).

    Ties go to the higher score, then to the earlier candidate. Category -1 costs nothing. `counts` is zeroed
    scratch space with a row per category. Returns the chosen candidates, and how each came by its place.
    """
    (pinned, groups, caps), (labels, wanted, enough, most_loss) = constraints, reservations
    order = best_first(scores)
    # Only the best candidate left in each category can win. A heap holds their ranks, by values that may be too high.
    heap, following = _queues(order, categories, counts)
    values, heads = np.empty(len(heap)), len(heap)
    for at in range(heads):
        values[at] = scores[order[heap[at]]]
    gone, filled = np.zeros(len(scores), np.bool_), np.zeros(groups.shape, np.int32)
    chosen, causes, size = np.empty(n, np.int64), np.zeros(n, np.int8), 0
    # Pins count against caps and categories from the start, wherever they stand.
    for step in range(-len(pinned), n):
        if step < 0:
            pick = pinned[step]
        elif step < len(pinned) and pinned[step] >= 0:
            chosen[size], causes[size], size = pinned[step], PINNED, size + 1
            continue
        else:
            pick = -1
            while heads and pick < 0:
                head = order[heap[0]]
                if not gone[head] and _fits(head, groups, caps, filled):
                    value = _value(head, scores, categories, diversity, counts)
                    pick, values[0] = head if value >= values[0] else -1, value
                elif following[heap[0]] >= 0:
                    heap[0] = following[heap[0]]
                    values[0] = _value(order[heap[0]], scores, categories, diversity, counts)
                else:
                    heads -= 1
                    heap[0], values[0] = heap[heads], values[heads]
                if pick < 0:
                    _sift(heap, values, heads)
            if pick < 0:
                continue
            label = wanted[step] if step < len(wanted) else 0
            if (
                label
                and not labels[pick] & label
                and _holding(label, labels, chosen[:size], pinned[step:]) < enough[step]
            ):
                best = values[0] - most_loss[step]
                for candidate in order:
                    if labels[candidate] & label and not gone[candidate] and _fits(candidate, groups, caps, filled):
                        value = _value(candidate, scores, categories, diversity, counts)
                        if value > best:
                            best, pick, causes[size] = value, candidate, RESERVED
            chosen[size], size = pick, size + 1
        if pick >= 0:
            gone[pick] = True
            if categories[pick] >= 0:
                counts[categories[pick], _CHOSEN] += 1
            for cap in range(len(caps)):
                if groups[cap, pick] >= 0:
                    filled[cap, groups[cap, pick]] += 1
    for pick in chosen[:size]:
        counts[max(categories[pick], 0), _CHOSEN] = 0
    return chosen[:size], causes[:size]


@kernel
def _queues(order: np.ndarray, categories: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rank of each category's best candidate, ascending, and for each rank the next in its category, or -1."""
    heads, following, size, last_without = np.empty(len(order), np.int32), np.full(len(order), -1, np.int32), 0, -1
    for rank, candidate in enumerate(order):
        category = categories[candidate]
        if category >= 0:
            before = int(counts[category, _NEXT]) - 1
            counts[category, _NEXT] = rank + 1
        else:
            before, last_without = last_without, rank
        if before >= 0:
            following[before] = rank
        else:
            heads[size], size = rank, size + 1
    for rank in heads[:size]:
        counts[max(categories[order[rank]], 0), _NEXT] = 0
    return heads[:size], following


@lean
def _value(candidate: int, scores: np.ndarray, categories: np.ndarray, diversity: float, counts: np.ndarray) -> float:
    category = categories[candidate]
    return scores[candidate] - (diversity * counts[category, _CHOSEN] if category >= 0 else 0.0)


@lean
def _fits(candidate: int, groups: np.ndarray, caps: np.ndarray, filled: np.ndarray) -> bool:
    fits = True
    for cap in range(len(caps)):
        fits &= groups[cap, candidate] < 0 or filled[cap, groups[cap, candidate]] < caps[cap]
    return fits


@lean
def _sift(heap: np.ndarray, values: np.ndarray, size: int) -> None:
    """Lets the top sink to its place."""
    at = 0
    while True:
        best = at
        for child in range(2 * at + 1, min(2 * at + 3, size)):
            if values[child] > values[best] or (values[child] == values[best] and heap[child] < heap[best]):
                best = child
        if best == at:
            return
        heap[at], heap[best], values[at], values[best] = heap[best], heap[at], values[best], values[at]
        at = best


@lean
def _holding(label: int, labels: np.ndarray, chosen: np.ndarray, pinned_below: np.ndarray) -> int:
    count = 0
    for candidates in (chosen, pinned_below):
        for candidate in candidates:
            count += candidate >= 0 and labels[candidate] & label != 0
    return count
