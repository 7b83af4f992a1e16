"""Boosts, pins and caps, in terms of one request's candidates."""

import numpy as np

from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.aggregator import Constraints
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.eligibility import Selection


def has_rules(options: ListOptions) -> bool:
    return bool(options.boost or options.pin or options.max_per)


def pinned_products(options: ListOptions, catalogue: Catalogue) -> np.ndarray:
    rows = [row for pin in options.pin if (row := catalogue.row_of(pin.item_id)) >= 0]
    return catalogue.arrays.product_of[rows]


def apply_boosts(options: ListOptions, catalogue: Catalogue, items: np.ndarray, scores: np.ndarray, now: int) -> None:
    for boost in options.boost:
        scores[catalogue.matching(boost.filter, now)[items]] += boost.by


def constraints_of(
    options: ListOptions, n: int, catalogue: Catalogue, selection: Selection, items: np.ndarray, now: int
) -> Constraints:
    """A pinned variant replaces its product's entry in `items`. Of two pins for one position, the later moves down."""
    arrays, pinned = catalogue.arrays, np.full(n if options.pin else 0, -1)
    places = {product: at for at, product in enumerate(arrays.product_of[items].tolist())} if options.pin else {}
    for pin in sorted(options.pin, key=lambda pin: pin.position):
        row, free = catalogue.row_of(pin.item_id), np.flatnonzero(pinned[pin.position :] < 0)
        if row >= 0 and len(free) and selection.lists(row, now) and arrays.product_of[row] in places:
            at = places.pop(arrays.product_of[row])
            pinned[pin.position + free[0]], items[at] = at, row
    groups = np.empty((len(options.max_per), len(items)), np.int64)
    for cap, field in enumerate(options.max_per):
        codes = catalogue.value_codes(field, items)
        groups[cap] = np.where(codes < 0, -1, np.unique(codes, return_inverse=True)[1])
    return Constraints(pinned, groups, np.array(list(options.max_per.values()), np.int64))


def within_caps(options: ListOptions, catalogue: Catalogue, listed: np.ndarray) -> np.ndarray:
    """For every item, whether the caps would let it join a list of these items."""
    everything, allowed = np.arange(catalogue.item_count), np.ones(catalogue.item_count, np.bool_)
    for field, cap in options.max_per.items():
        codes = catalogue.value_codes(field, everything)
        values, counts = np.unique(codes[listed], return_counts=True)
        allowed &= ~np.isin(codes, values[(counts >= cap) & (values >= 0)])
    return allowed
