"""Each product's neighbours: the products that occur near it in histories."""

import math

import numpy as np

from polyrec.pipeline.bundle.model import LINKS, MOST_LINKS
from polyrec.pipeline.kernel import kernel, kth_largest
from polyrec.training.data.events import Histories, spans

_STRETCH = 50  # events to either side
_NEAR_DECAY, _FAR_DECAY = 0.7, 0.97
_SHRINKAGE = 5.0
_LINK_BUDGET, _FEWEST_LINKS = 800_000, 16
_KINDS = len(LINKS)


def find_links(events: Histories, ends: np.ndarray, product_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tables.link_ends, linked and link_weights, from each user's events up to `ends`."""
    visible = spans(events.starts[:-1], ends)
    visible = visible[events.counted[visible]]  # a person links a product once
    by_product = visible[np.argsort(events.products[visible], kind="stable")]
    counts = np.bincount(events.products[visible], minlength=product_count)
    most = int(np.clip(_LINK_BUDGET // product_count, _FEWEST_LINKS, MOST_LINKS))
    return _links(events.starts, ends, events.users, events.products, events.counted, by_product, counts, most)


@kernel
def _links(
    starts: np.ndarray,
    ends: np.ndarray,
    users: np.ndarray,
    products: np.ndarray,
    counted: np.ndarray,
    by_product: np.ndarray,
    counts: np.ndarray,
    most: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = len(counts)
    link_ends = np.zeros((count, 2), np.int64)
    linked, weights = np.empty(count * most, np.int32), np.empty((count * most, _KINDS), np.float32)
    sums, found, strengths = (
        np.zeros((count, _KINDS), np.float32),
        np.empty(count, np.int32),
        np.empty(count, np.float32),
    )
    near, far = np.ones(_STRETCH + 1), np.ones(_STRETCH + 1)
    for distance in range(2, _STRETCH + 1):
        near[distance], far[distance] = near[distance - 1] * _NEAR_DECAY, far[distance - 1] * _FAR_DECAY
    first = end = 0
    for product in range(count):
        size = 0
        for at in by_product[first : first + counts[product]]:
            start, stop = max(starts[users[at]], at - _STRETCH), min(ends[users[at]], at + _STRETCH + 1)
            # A long stretch says less about each pair in it.
            share = 1 / math.sqrt(stop - start)
            for other in range(start, stop):
                neighbour = products[other]
                if neighbour != product and counted[other]:
                    if sums[neighbour, 2] == 0:
                        found[size] = neighbour
                        size += 1
                    sums[neighbour, 0 if other > at else 1] += near[abs(other - at)]
                    sums[neighbour, 2] += far[abs(other - at)] * share
        first += counts[product]
        for place in range(size):
            scale = 1 / (math.sqrt(counts[product] * counts[found[place]]) + _SHRINKAGE)
            for kind in range(_KINDS):
                sums[found[place], kind] *= scale
            strengths[place] = _strength(sums, found[place])
        bar = kth_largest(strengths[:size], most) if size > most else np.float32(0)
        link_ends[product, 0] = end
        for strictly in (True, False):  # ties fill what room is left
            for neighbour in found[:size]:
                strength = _strength(sums, neighbour)
                if (strength > bar if strictly else strength == bar) and end - link_ends[product, 0] < most:
                    linked[end] = neighbour
                    for kind in range(_KINDS):
                        weights[end, kind] = sums[neighbour, kind]
                    end += 1
        link_ends[product, 1] = end
        for neighbour in found[:size]:
            for kind in range(_KINDS):
                sums[neighbour, kind] = 0
    return link_ends, linked[:end], weights[:end]


@kernel
def _strength(sums: np.ndarray, neighbour: int) -> np.float32:
    return np.float32(
        np.float64(sums[neighbour, 0]) + np.float64(sums[neighbour, 1]) + 2 * np.float64(sums[neighbour, 2])
    )
