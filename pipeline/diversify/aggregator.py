"""ComiRec's greedy aggregator, which also honours pins and caps."""

from typing import NamedTuple

import numpy as np

from polyrec.pipeline.kernel import best_first, kernel


class Constraints(NamedTuple):
    """One list's pins and caps, over its own candidates."""

    pinned: np.ndarray  # for each position of the list a candidate, or -1; it may be shorter than the list
    groups: np.ndarray  # [caps, candidates]: each candidate's group under each cap, from 0, or -1
    caps: np.ndarray  # how many of one group the list may hold


UNCONSTRAINED = Constraints(np.zeros(0, np.int64), np.zeros((0, 0), np.int64), np.zeros(0, np.int64))


@kernel
def aggregate(
    scores: np.ndarray, categories: np.ndarray, n: int, diversity: float, constraints: Constraints, counts: np.ndarray
) -> np.ndarray:
    """Repeatedly takes the candidate with the best score - diversity * (chosen items of its category).

    Ties go to the higher score, then to the earlier candidate. Category -1 costs nothing. `counts` is zeroed
    scratch space with a row per category.
    """
    pinned, groups, caps = constraints
    order = best_first(scores)
    gone, filled = np.zeros(len(scores), np.bool_), np.zeros(groups.shape, np.int64)
    chosen, size, first = np.empty(n, np.int64), 0, 0
    # Pins count against caps and categories from the start, wherever they stand.
    for step in range(-len(pinned), n):
        pick = -1
        if step < 0:
            pick = pinned[step]
        elif step < len(pinned) and pinned[step] >= 0:
            chosen[size] = pinned[step]
            size += 1
        else:
            while first < len(order) and gone[order[first]]:
                first += 1
            best = -np.inf
            for place in range(first, len(order)):
                candidate = order[place]
                if scores[candidate] <= best:
                    break
                category = categories[candidate]
                value = scores[candidate] - (diversity * counts[category, 0] if category >= 0 else 0.0)
                if value > best and not gone[candidate]:
                    for cap in range(len(caps)):
                        if groups[cap, candidate] >= 0 and filled[cap, groups[cap, candidate]] >= caps[cap]:
                            gone[candidate] = True
                    if not gone[candidate]:
                        best, pick = value, candidate
            if pick >= 0:
                chosen[size] = pick
                size += 1
        if pick >= 0:
            gone[pick] = True
            if categories[pick] >= 0:
                counts[categories[pick], 0] += 1
            for cap in range(len(caps)):
                if groups[cap, pick] >= 0:
                    filled[cap, groups[cap, pick]] += 1
    for pick in chosen[:size]:
        counts[max(categories[pick], 0), 0] = 0
    return chosen[:size]
