"""For sources in which past products vote for others."""

import numpy as np

from polyrec.pipeline.kernel import best_first, inlined, kernel, kth_largest

SPARE = 2  # times the quota, since a filter may reject some


@inlined
def vote(product: int, weight: float, votes: np.ndarray, found: np.ndarray, size: int) -> int:
    """Adds to the product's votes, and returns how many products `found` holds."""
    found[size] = product
    is_first = (votes[product] == 0) & (weight > 0)
    votes[product] += weight
    return size + is_first


@kernel
def elect(found: np.ndarray, blocked: np.ndarray, votes: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` with the products that have the most votes, best first, and zeroes `votes`."""
    for product in blocked:
        votes[product] = 0
    totals = np.empty(len(found), np.float32)
    for at, product in enumerate(found):
        totals[at] = votes[product]
    bar, kept = kth_largest(totals, len(out)) if len(found) > len(out) > 0 else np.float32(0), 0
    for product in found:
        found[kept], totals[kept] = product, votes[product]
        kept += (votes[product] >= bar) & (votes[product] > 0)
        votes[product] = 0
    for place, at in enumerate(best_first(totals[:kept])[: len(out)]):
        out[place] = found[at]
