"""Where candidates come from besides the search per interest."""

import numpy as np

from polyrec.pipeline.bundle.model import Scratch, Tables
from polyrec.pipeline.candidates.eligibility import Shelf, admit
from polyrec.pipeline.candidates.pool import Candidates, Taste, keep, keep_best, kth_largest, score, steered_scores
from polyrec.pipeline.kernel import best_first, kernel

SCAN_CHUNK = 2048
LONGEST_WALK = 5000  # down a list of optional candidates, most of which a filter may reject
_VOTERS = 20
_VOTE_DECAY = 0.85
_LEAST_REACH = 0.5


@kernel
def take(
    source: np.ndarray, limit: int, pool: Candidates, end: int, shelf: Shelf, taste: Taste, taken: np.ndarray
) -> int:
    """Admits and scores up to `limit` products of `source`; returns the pool's new end."""
    return score(pool, end, admit(source, limit, shelf, taken, pool.products, pool.items, end), taste, taken)


@kernel
def scan(
    source: np.ndarray,
    count: int,
    pool: Candidates,
    start: int,
    end: int,
    shelf: Shelf,
    taste: Taste,
    taken: np.ndarray,
) -> int:
    """Scores all of `source` exactly, and leaves the best `count` of it and of the candidates from `start` on."""
    for at in range(0, len(source), SCAN_CHUNK):
        end = take(source[at : at + SCAN_CHUNK], len(source), pool, end, shelf, taste, taken)
        end = keep_best(pool, start, end, count, taken)
    return end


@kernel
def neighbours(history: np.ndarray, count: int, tables: Tables, scratch: Scratch) -> np.ndarray:
    """The products not yet taken that most often occur with the recent history, best first."""
    link_ends, linked, link_weights = tables.link_ends, tables.linked, tables.link_weights
    taken, votes = scratch.taken, scratch.votes
    voters = history[max(0, len(history) - _VOTERS) :]
    links = 0
    for voter in voters:
        links += link_ends[voter, 1] - link_ends[voter, 0]
    found, size, weight = np.empty(links, np.int32), 0, np.float32(1)
    for step in range(len(voters) - 1, -1, -1):
        for link in range(link_ends[voters[step], 0], link_ends[voters[step], 1]):
            product = linked[link]
            if not taken[product]:
                if votes[product] == 0:
                    found[size] = product
                    size += 1
                votes[product] += weight * (link_weights[link, 0] + link_weights[link, 1] + link_weights[link, 2])
        weight *= np.float32(_VOTE_DECAY)
    totals = np.empty(size, np.float32)
    for at in range(size):
        totals[at] = votes[found[at]]
    bar, kept = kth_largest(totals, count) if size > count else np.float32(0), 0
    for at in range(size):
        product = found[at]
        if votes[product] >= bar:
            found[kept], totals[kept] = product, votes[product]
            kept += 1
        votes[product] = 0
    return found[best_first(totals[:kept])]


@kernel
def other_categories(
    spread: np.ndarray,
    n: int,
    diversity: float,
    pool: Candidates,
    start: int,
    end: int,
    shelf: Shelf,
    taste: Taste,
    scratch: Scratch,
) -> int:
    """Adds those of each category's most popular products that lambda could lift into the list."""
    category, items, counts = shelf.category, pool.items, scratch.affinity
    if diversity * n < _LEAST_REACH or end == start:
        return end
    same_pairs = 0.0
    for at in range(start, end):
        if category[items[at]] >= 0:
            same_pairs += 2 * counts[category[items[at]], 0] + 1
            counts[category[items[at]], 0] += 1
    for at in range(start, end):
        counts[max(category[items[at]], 0), 0] = 0
    # About the penalty that the list's last item pays, were the list drawn from the present candidates.
    reach = diversity * n * same_pairs / (end - start) ** 2
    if reach < _LEAST_REACH:
        return end
    bar = kth_largest(steered_scores(pool, start, end), min(n + n // 2, end - start)) - reach
    wider = take(spread[:LONGEST_WALK], n + 20 + int(min(reach, 8) * n / 4), pool, end, shelf, taste, scratch.taken)
    margins = steered_scores(pool, end, wider)
    for at in range(len(margins)):
        margins[at] -= bar
    return keep(pool, end, wider, margins, len(margins), scratch.taken)
