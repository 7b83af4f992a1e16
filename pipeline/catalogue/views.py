"""Arrays with an entry for each item, derived from its fields and brought up to date where they change."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

from polyrec.pipeline.catalogue.attributes import Attributes
from polyrec.pipeline.catalogue.filters import Predicate
from polyrec.pipeline.catalogue.growing import with_room
from polyrec.pipeline.catalogue.products import Products
from polyrec.pipeline.kernel import kernel

MOST_CACHED = 256  # of each kind of view
CACHE_BYTES = 64 * 2**20  # likewise

View = TypeVar("View")


@kernel
def _update(rows: np.ndarray, verdicts: np.ndarray, passes: np.ndarray) -> tuple[int, int]:
    """How many items came to pass, and how many ceased to."""
    gained = lost = 0
    for at, row in enumerate(rows):
        gained += verdicts[at] > passes[row]
        lost += verdicts[at] < passes[row]
        passes[row] = verdicts[at]
    return gained, lost


@kernel
def _mark_products(rows: np.ndarray, passes: np.ndarray, product_of: np.ndarray, bitmap: np.ndarray) -> None:
    for row in rows:
        product = np.uint32(product_of[row])
        bitmap[product >> 3] |= np.uint8(passes[row]) << (product & 7)


class Matches:
    """The items, listed or not, of which a predicate is true. Call `refresh` before reading, and write to nothing.

    `passes` has a truth value for each item, and is the same object for as long as those stay the same.
    """

    def __init__(self, attributes: Attributes, products: Products, predicate: Predicate, now: int) -> None:
        self._attributes, self._products, self._predicate = attributes, products, predicate
        self._moving = [check for check in predicate.checks if check.follows_clock]
        self._names = {"group_id", *(check.name for check in predicate.checks)}
        self.passes = self._buffer = predicate.of_snapshot(now)
        self.count = int(np.count_nonzero(self.passes))
        self._edit, self._now = 0, now
        self._bitmap: np.ndarray | None = None
        self._lost_since_bitmap = 0

    def refresh(self, now: int) -> "Matches":
        """Tests the items that are new, changed in a field that counts, or were passed by a relative time."""
        attributes, edits = self._attributes, self._attributes.edits
        if self._edit == edits.latest and (not self._moving or now == self._now):
            return self
        stale = [np.arange(len(self.passes), attributes.item_count, dtype=np.int32)]
        stale += [edits.since(self._edit, attributes.field(name)) for name in self._names]
        for check in self._moving if now != self._now else ():
            before, after = check.test(attributes, self._now), check.test(attributes, now)
            stale += [*attributes.snapshot_rows_between(before, after), edits.since(0, after.field)]
        self._edit, self._now = edits.latest, now
        if len(rows := np.concatenate(stale)):
            self._retest(rows, now)
        return self

    def _retest(self, rows: np.ndarray, now: int) -> None:
        item_count = self._attributes.item_count
        self._buffer = with_room(self._buffer, item_count)
        gained, lost = _update(rows, self._predicate.of_rows(rows, now), self._buffer)
        self.count += gained - lost
        if gained or lost or item_count > len(self.passes):
            self.passes = self._buffer[:item_count]
        self._lost_since_bitmap += lost
        if self._bitmap is None or self._lost_since_bitmap > self.count // 50:
            self._bitmap = None
        else:
            self._bitmap = with_room(self._bitmap, self._products.rows.count // 8 + 1)
            _mark_products(rows, self._buffer, self._products.variants["product_of"], self._bitmap)

    @property
    def product_bitmap(self) -> np.ndarray:
        """A little-endian bit for each product with a variant that passes. A few that no longer have one keep it."""
        if self._bitmap is None:
            self._lost_since_bitmap = 0
            if self._attributes.field("group_id") < 0:  # then each item has its product's row
                self._bitmap = np.packbits(self.passes, bitorder="little")
            else:
                self._bitmap = np.zeros(self._products.rows.count // 8 + 1, np.uint8)
                rows = np.arange(len(self.passes), dtype=np.int32)
                _mark_products(rows, self.passes, self._products.variants["product_of"], self._bitmap)
        return self._bitmap


class CodeColumn:
    """The code of each item's first value of a field, or -1."""

    def __init__(self, attributes: Attributes, name: str) -> None:
        self._attributes, self._name, self._edit = attributes, name, attributes.edits.latest
        self._codes = self._buffer = attributes.all_first_codes(name)

    def codes(self) -> np.ndarray:
        attributes = self._attributes
        if self._edit != attributes.edits.latest:
            rows = attributes.edits.since(self._edit, attributes.field(self._name))
            self._buffer = with_room(self._buffer, attributes.item_count)
            self._buffer[len(self._codes) : attributes.item_count] = -1
            self._buffer[rows] = attributes.first_codes(self._name, rows)
            self._codes, self._edit = self._buffer[: attributes.item_count], attributes.edits.latest
        return self._codes


class RecentViews(Generic[View]):
    def __init__(self, attributes: Attributes, bytes_per_item: int) -> None:
        self._attributes, self._bytes_per_item = attributes, bytes_per_item
        self._views: OrderedDict[Hashable, View] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], View]) -> View:
        if (view := self._views.get(key)) is not None:
            self._views.move_to_end(key)
            return view
        room = min(MOST_CACHED, CACHE_BYTES // (self._bytes_per_item * self._attributes.item_count + 1))
        while len(self._views) > max(room - 1, 3):
            self._views.popitem(last=False)
        view = self._views[key] = make()
        return view
