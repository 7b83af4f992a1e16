"""For each term, the products that have it most strongly."""

from typing import NamedTuple

import numpy as np

from polyrec.pipeline.kernel import kernel

# A product's term is one uint32: the term's number above a weight of 8 bits. 0 ends the product's terms.
WEIGHT_BITS, WEIGHT_MASK = 8, 255
WEIGHT_UNIT = 180.0  # the length of a typical product's weights
LONGEST_POSTING = 1000
RECENT_BUCKETS, RECENT_PER_BUCKET = 8192, 128
_RECENT_PER_TERM = 96


class Postings(NamedTuple):
    """Term t's products are products[starts[t] : starts[t + 1]], strongest first."""

    starts: np.ndarray
    products: np.ndarray
    weights: np.ndarray


def empty_recent(buckets: int) -> np.ndarray:
    """Postings since training: in bucket `term % RECENT_BUCKETS`, pairs of a term and its product, newest first."""
    return np.zeros((buckets, RECENT_PER_BUCKET, 2), np.uint32)


@kernel
def post_recent(products: np.ndarray, before: np.ndarray, after: np.ndarray, recent: np.ndarray) -> None:
    """Lists each product under the terms that it gained. Room is made from its own earlier entry, or the oldest."""
    for at, product in enumerate(products):
        for entry in after[at]:
            term, had = entry >> WEIGHT_BITS, entry == 0
            for old in before[at]:
                had |= old != 0 and old >> WEIGHT_BITS == term
            if had:
                continue
            bucket, place, alike = recent[term % RECENT_BUCKETS], 0, 0
            while place < RECENT_PER_BUCKET - 1 and bucket[place, 0]:
                if bucket[place, 0] >> WEIGHT_BITS == term:
                    alike += 1
                    if bucket[place, 1] == product or alike == _RECENT_PER_TERM:
                        break
                place += 1
            for moved in range(place, 0, -1):
                bucket[moved, 0], bucket[moved, 1] = bucket[moved - 1, 0], bucket[moved - 1, 1]
            bucket[0, 0], bucket[0, 1] = entry, product
