"""Which items a request may list at all: those that are listed now, pass its filter and are not hidden."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.kernel import inlined

# Searching an index for a few allowed products misses most of them, and scoring this many exactly is as quick.
SCAN_UP_TO = 12_000
_EVERY_ITEM = np.zeros(0, np.bool_)


class Eligibility(NamedTuple):
    """What the kernels need to find the variants that a product may be shown as."""

    first_variant: np.ndarray
    next_variant: np.ndarray
    listed_from: np.ndarray
    listed_until: np.ndarray
    allowed: np.ndarray  # per item; empty allows all
    now: int
    in_the_past: bool  # an item that is withdrawn now was not then


class Selection:
    """The items that pass a filter, listed or not."""

    def __init__(self, catalogue: Catalogue, allowed: np.ndarray | None = None) -> None:
        self._catalogue = catalogue
        self.filtered = allowed is not None
        self.allowed = _EVERY_ITEM if allowed is None else allowed
        passing = np.count_nonzero(self.allowed)
        self.narrow = self.filtered and passing <= SCAN_UP_TO
        self.rarity = len(self.allowed) / passing if passing else 1.0  # one item in this many passes
        self._few_products = self._products() if self.narrow else None

    def within(self, allowed: np.ndarray) -> "Selection":
        return Selection(self._catalogue, allowed & self.allowed if self.filtered else allowed)

    def products(self) -> np.ndarray:
        """A product appears once for each of its allowed items. Kept only if they are few: it may take megabytes."""
        return self._products() if self._few_products is None else self._few_products

    @cached_property
    def bitmap(self) -> np.ndarray | None:
        if not self.filtered:
            return None
        allowed = np.zeros(self._catalogue.product_count, np.bool_)
        allowed[self.products()] = True
        return np.packbits(allowed, bitorder="little")

    def eligibility(self, now: int, in_the_past: bool) -> Eligibility:
        arrays = self._catalogue.arrays
        windows = arrays.listed_from, arrays.listed_until
        return Eligibility(arrays.first_variant, arrays.next_variant, *windows, self.allowed, now, in_the_past)

    def _products(self) -> np.ndarray:
        product_of = self._catalogue.arrays.product_of[: self._catalogue.item_count]
        return product_of[np.flatnonzero(self.allowed)] if self.filtered else product_of


@inlined
def eligible_from(first: int, eligibility: Eligibility) -> int:
    """The first eligible variant from this one on, or -1. Every item of every list has passed here."""
    _, next_variant, listed_from, listed_until, allowed, now, in_the_past = eligibility
    item = np.int64(first)
    while item >= 0:
        listed = listed_from[item] <= now and (now < listed_until[item] or (in_the_past and not listed_until[item]))
        if listed and (not len(allowed) or allowed[item]):
            break
        item = next_variant[item]
    return item
