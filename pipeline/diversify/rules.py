"""Boosts, pins and caps, in terms of one request's candidates."""

import numpy as np

from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.batch import Batch
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.diversify.aggregator import UNCONSTRAINED, Constraints, aggregate
from polyrec.pipeline.kernel import kernel


def has_rules(options: ListOptions) -> bool:
    return bool(options.boost or options.pin or options.max_per)


def pinned_products(options: ListOptions, catalogue: Catalogue) -> np.ndarray:
    rows = [row for pin in options.pin if (row := catalogue.row_of(pin.item_id)) >= 0]
    return catalogue.arrays.product_of[rows]


def favoured_by_boosts(options: ListOptions, catalogue: Catalogue, now: int) -> list[np.ndarray]:
    """Masks of items: those that each boost lifts, then those that none lowers."""
    lifted = [catalogue.matching(boost.filter, now) for boost in options.boost if boost.by > 0]
    lowered = [catalogue.matching(boost.filter, now) for boost in options.boost if boost.by < 0]
    return [*lifted, ~np.logical_or.reduce(lowered)] if lowered else lifted


def arrange_by_rules(
    batch: Batch, catalogue: Catalogue, candidates: Candidates, scores: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """One request's list, as places in `candidates`, whose variants and scores it updates.

    Rules may tell a product's variants apart, such as by colour, so these compete for the product's one place.
    """
    query, arrays = batch.queries[0], catalogue.arrays
    items, places = _variants(candidates.products, arrays.first_variant, arrays.next_variant)
    eligible = batch.selection.lists(items, batch.now)
    items, places = items[eligible], places[eligible]
    boosted = scores[places]
    for boost in query.options.boost:
        boosted[catalogue.matching(boost.filter, batch.now)[items]] += boost.by
    pinned = _pinned(query.options, query.n, catalogue, items, places)
    constraints = Constraints(pinned, *_caps(query.options, catalogue, items, places))
    picks = aggregate(boosted, arrays.category.take(items), query.n, batch.lambdas.item(0), constraints, counts)
    candidates.items[places[picks]] = items[picks]
    scores[:] = boosted[items == candidates.items[places]]
    return places[picks]


@kernel
def _variants(products: np.ndarray, first: np.ndarray, following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every item of the products, and its product's place among them."""
    items, places = [], []
    for place, product in enumerate(products):
        item = first[product]
        while item >= 0:
            items.append(item)
            places.append(place)
            item = following[item]
    return np.array(items, np.int32), np.array(places, np.int64)


def _pinned(options: ListOptions, n: int, catalogue: Catalogue, items: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Of two pins for one position, the later moves down. Of two for one product, the higher counts."""
    pinned, shown = np.full(n if options.pin else 0, -1), set()
    where = {row: at for at, row in enumerate(items.tolist())} if options.pin else {}
    for pin in sorted(options.pin, key=lambda pin: pin.position):
        at, free = where.get(catalogue.row_of(pin.item_id)), np.flatnonzero(pinned[pin.position :] < 0)
        if at is not None and len(free) and places[at] not in shown:
            pinned[pin.position + free[0]] = at
            shown.add(places[at])
    return pinned


def _caps(
    options: ListOptions, catalogue: Catalogue, items: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The groups and caps of Constraints. The first allows one variant of each product."""
    groups = [places]
    for field in options.max_per:
        codes = catalogue.value_codes(field, items)
        groups.append(np.where(codes < 0, -1, np.unique(codes, return_inverse=True)[1]))
    return np.array(groups, np.int64), np.array([1, *options.max_per.values()], np.int64)


def within_caps(options: ListOptions, catalogue: Catalogue, listed: np.ndarray) -> np.ndarray:
    """For every item, whether the caps would let it join a list of these items."""
    everything, allowed = np.arange(catalogue.item_count), np.ones(catalogue.item_count, np.bool_)
    for field, cap in options.max_per.items():
        codes = catalogue.value_codes(field, everything)
        values, counts = np.unique(codes[listed], return_counts=True)
        allowed &= ~np.isin(codes, values[(counts >= cap) & (values >= 0)])
    return allowed


def popular_under_caps(batch: Batch, catalogue: Catalogue, allowed: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A list's worth of products: the most popular of the allowed items that the caps admit side by side."""
    query, arrays, items = batch.queries[0], catalogue.arrays, np.flatnonzero(allowed)
    unblocked = ~np.isin(arrays.product_of[items], batch.users.blocked_for(0))
    items = items[batch.selection.lists(items, batch.now) & unblocked]
    products = arrays.product_of[items]
    caps = Constraints(UNCONSTRAINED.pinned, *_caps(query.options, catalogue, items, np.arange(len(items))))
    return products[aggregate(batch.popular.scores[products], arrays.category[items], query.n, 0.0, caps, counts)]
