"""Which items a request may list at all: those that are listed now, pass its filter and are not hidden."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.views import Matches
from polyrec.pipeline.kernel import kernel, lean

# Searching an index for a few allowed products misses most of them, and scoring this many exactly is as quick.
SCAN_UP_TO = 12_000
_TINY_CATALOGUE = 256
_EVERY_ITEM, _NONE_GIVEN = np.zeros(0, np.bool_), np.zeros(0, np.int32)


class Eligibility(NamedTuple):
    """What the kernels need to find the variants that a product may be shown as."""

    first_variant: np.ndarray
    next_variant: np.ndarray
    listed_from: np.ndarray
    listed_until: np.ndarray
    allowed: np.ndarray  # per item; empty allows all
    given: np.ndarray  # -1 and then the only items allowed, ascending; empty allows all
    now: int
    in_the_past: bool  # an item that is withdrawn now was not then


class Selection:
    """The items, listed or not, that pass a filter and are among the `given` ones."""

    def __init__(self, catalogue: Catalogue, matches: Matches | None = None, given: np.ndarray | None = None) -> None:
        self._catalogue, self._matches = catalogue, matches
        self.allowed = _EVERY_ITEM if matches is None else matches.passes
        self.size = catalogue.item_count if matches is None else matches.count
        self.given = None if given is None else np.unique(given[given >= 0])
        if self.given is not None:
            self.size = len(self.given)
        self.narrow = given is not None or self.size <= (_TINY_CATALOGUE if matches is None else SCAN_UP_TO)
        self.rarity = catalogue.item_count / max(self.size, 1)  # one item in this many passes

    @cached_property
    def items(self) -> np.ndarray:
        """Ask for them only where they are few."""
        if self.given is not None:
            return self.given
        return np.arange(self.size) if self._matches is None else np.flatnonzero(self.allowed)

    @cached_property
    def products(self) -> np.ndarray:
        """The product of each of the items."""
        return self._catalogue.arrays.product_of[self.items]

    @property
    def bitmap(self) -> np.ndarray | None:
        return None if self._matches is None else self._matches.product_bitmap

    def eligibility(self, now: int, in_the_past: bool) -> Eligibility:
        arrays = self._catalogue.arrays
        variants, windows = (arrays.first_variant, arrays.next_variant), (arrays.listed_from, arrays.listed_until)
        given = _NONE_GIVEN if self.given is None else np.append(np.int32(-1), self.given)
        return Eligibility(*variants, *windows, self.allowed, given, now, in_the_past)


@lean
def is_eligible(item: int, eligibility: Eligibility) -> bool:
    """Every item of every list has passed here."""
    _, _, listed_from, listed_until, allowed, given, now, in_the_past = eligibility
    low, high = 0, len(given)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if given[middle] <= item else (low, middle)
    passes = (not len(allowed) or allowed[item]) and (not len(given) or given[low] == item)
    return (
        passes and listed_from[item] <= now and (now < listed_until[item] or (in_the_past and not listed_until[item]))
    )


@lean
def eligible_from(first: int, eligibility: Eligibility) -> np.int64:
    """The first eligible variant from this one on, or -1."""
    item = np.int64(first)
    while item >= 0:
        if is_eligible(item, eligibility):
            break
        item = eligibility.next_variant[item]
    return item


@kernel
def eligible_among(items: np.ndarray, eligibility: Eligibility) -> np.ndarray:
    """Negative ones are padding."""
    kept, size = np.empty(len(items), np.int32), 0
    for item in items:
        if item >= 0 and is_eligible(item, eligibility):
            kept[size], size = item, size + 1
    return kept[:size]
