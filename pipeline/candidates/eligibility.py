"""Which items a request may list at all: those that are listed now and pass its filter."""

from collections import OrderedDict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.table import keys_of
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.query import Query

# Searching an index for a few allowed products misses most of them, and scoring this many exactly is as quick.
SCAN_UP_TO = 12_000
_EVERY_ITEM = np.zeros(0, np.bool_)
_CACHED_SELECTIONS = 16


class Shelf(NamedTuple):
    """What the kernels need to find the variant that a product is shown as."""

    first_variant: np.ndarray
    next_variant: np.ndarray
    listed_from: np.ndarray
    listed_until: np.ndarray
    category: np.ndarray
    allowed: np.ndarray  # per item; empty allows all
    now: int


class Selection:
    """The items that pass a filter, listed or not."""

    def __init__(self, catalogue: Catalogue, allowed: np.ndarray | None = None) -> None:
        self._catalogue = catalogue
        self.filtered = allowed is not None
        self.allowed = _EVERY_ITEM if allowed is None else allowed
        passing = np.count_nonzero(self.allowed)
        self.narrow = self.filtered and passing <= SCAN_UP_TO
        self.rarity = len(self.allowed) / passing if passing else 1.0  # one item in this many passes
        self.few_products = self.products() if self.narrow else np.zeros(0, np.int32)

    def products(self) -> np.ndarray:
        """A product appears once for each of its allowed items. Kept only if they are few: it may take megabytes."""
        product_of = self._catalogue.arrays.product_of[: self._catalogue.item_count]
        return product_of[np.flatnonzero(self.allowed)] if self.filtered else product_of

    @cached_property
    def bitmap(self) -> np.ndarray | None:
        if not self.filtered:
            return None
        allowed = np.zeros(self._catalogue.product_count, np.bool_)
        allowed[self.products()] = True
        return np.packbits(allowed, bitorder="little")

    def lists(self, items: np.ndarray, now: int) -> np.ndarray:
        arrays = self._catalogue.arrays
        listed = (arrays.listed_from[items] <= now) & (now < arrays.listed_until[items])
        return listed & self.allowed[items] if self.filtered else listed

    def shelf(self, now: int) -> Shelf:
        arrays = self._catalogue.arrays
        windows = arrays.listed_from, arrays.listed_until
        return Shelf(arrays.first_variant, arrays.next_variant, *windows, arrays.category, self.allowed, now)


class Selections:
    """Gives requests with the same filter the same Selection. Make a new one when the catalogue changes."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._everything = Selection(catalogue)
        self._by_mask: OrderedDict[int, Selection] = OrderedDict()

    def of(self, query: Query, now: int) -> Selection:
        selection = self._everything
        if query.options.filter:
            selection = self.within(selection, self._catalogue.matching(query.options.filter, now))
        if query.route == "rank":
            rows = self._catalogue.rows_of(keys_of(query.options.item_ids))
            given = np.zeros(self._catalogue.item_count, np.bool_)
            given[rows[rows >= 0]] = True
            selection = self.within(selection, given)
        return selection

    def within(self, outer: Selection, allowed: np.ndarray) -> Selection:
        if outer.filtered:
            return Selection(self._catalogue, allowed & outer.allowed)
        # A Selection keeps its mask alive, so no other array can take over this id.
        selection = self._by_mask.pop(id(allowed), None) or Selection(self._catalogue, allowed)
        self._by_mask[id(allowed)] = selection
        if len(self._by_mask) > _CACHED_SELECTIONS:
            self._by_mask.popitem(last=False)
        return selection


@kernel
def admit(
    source: np.ndarray, limit: int, shelf: Shelf, taken: np.ndarray, products: np.ndarray, items: np.ndarray, end: int
) -> int:
    """Appends up to `limit` products of `source` that are not taken and have an eligible variant; returns the new end.

    Every candidate of every list enters here. Negative entries of `source` are a search's padding.
    """
    first_variant, next_variant, listed_from, listed_until, _, allowed, now = shelf
    last = min(end + limit, len(products))
    for product in source:
        if end == last:
            break
        if product < 0 or taken[product]:
            continue
        item = first_variant[product]
        while item >= 0 and not (listed_from[item] <= now < listed_until[item] and (not len(allowed) or allowed[item])):
            item = next_variant[item]
        if item >= 0:
            products[end], items[end], taken[product] = product, item, True
            end += 1
    return end
