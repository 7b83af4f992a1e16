"""The catalogue as one worker sees it."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import orjson

from polyrec.core.records import MARKS, ItemChanges
from polyrec.core.schema.catalogue import ItemField
from polyrec.core.schema.lists import Filter
from polyrec.pipeline.catalogue.fields import (
    EMBEDDING,
    Record,
)
from polyrec.pipeline.catalogue.filters import Predicate
from polyrec.pipeline.catalogue.search import best_matches
from polyrec.pipeline.catalogue.snapshot import in_current_layout
from polyrec.pipeline.catalogue.stored import StoredItems
from polyrec.pipeline.catalogue.summary import describe_fields
from polyrec.pipeline.catalogue.views import CodeColumn, Matches, RecentViews


class Catalogue(StoredItems):
    """Items and products, from a snapshot's folder or from nothing. Rows are only ever added. Not thread-safe."""

    def __init__(self, folder: Path | None = None) -> None:
        with in_current_layout(folder) as current:
            super().__init__(current)
        self._matches = RecentViews[Matches](self._attributes, bytes_per_item=1)
        self._code_columns = RecentViews[CodeColumn](self._attributes, bytes_per_item=4)
        if folder:
            _load_kernels()

    def category_name(self, code: int) -> str:
        return self._category_names[code].decode()

    def row_of(self, item_id: str) -> int:
        """The item's row, or -1."""
        return self._items.row_of(item_id)

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """The row for each key_of(item_id), or -1."""
        return self._items.rows_of(keys)

    def keys_starting(self, high_halves: np.ndarray) -> np.ndarray:
        """The keys of the items whose key begins with one of these 32-bit numbers."""
        return self._items.keys_starting(high_halves)

    def is_listed(self, rows: int | slice, now: int) -> np.ndarray:
        return (self.arrays.listed_from[rows] <= now) & (now < self.arrays.listed_until[rows])

    def new_item_rows(self) -> np.ndarray:
        """The items, listed or not, that were added after the first model's catalogue. Any thread may call it."""
        return np.flatnonzero(self.arrays.is_new)

    def item_id(self, row: int) -> str:
        return self._records.short(row)["item_id"]

    def record(self, row: int) -> Record:
        record = self._records.whole(row)
        for mark in MARKS:
            record.pop(mark, None)
        return record

    def records(self, rows: Iterable[int]) -> Iterator[Record]:
        return map(self.record, rows)

    def record_sizes(self, rows: np.ndarray) -> np.ndarray:
        """In bytes of JSON."""
        return self._records.sizes(rows)

    def fields_json(self, rows: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Bytes and their ends: text[ends[i] : ends[i + 1]] is like `,"price":9.5,"url":null` for rows[i]."""
        return self._records.members(rows, tuple(names))

    def describe_fields(self, only: str | None = None, text: str = "", limit: int = 20) -> list[ItemField]:
        return describe_fields(self._attributes, only, text, limit)

    def embedding_length(self) -> int:
        """That of most embeddings; 0 if there are none."""
        value = self._attributes.commonest_value(EMBEDDING) if EMBEDDING in self.field_names else ""
        return int(match[1]) if (match := re.fullmatch(r"([0-9]+) numbers", value)) else 0

    def matches(
        self, required: Sequence[Filter], forbidden: Sequence[Filter], now: int, any_of: Sequence[Filter] = ()
    ) -> Matches:
        """The items of which that Predicate is true. The result may be kept, and refreshed before each use."""
        filters = required, forbidden, any_of

        def evaluate() -> Matches:
            return Matches(self._attributes, self._products, Predicate(self._attributes, *filters), now)

        return self._matches.get(orjson.dumps(filters, default=vars), evaluate).refresh(now)

    def matching(self, filter: Filter, now: int) -> np.ndarray:
        """Whether each item passes the filter: `Matches.passes`."""
        return self.matches([filter], [], now).passes

    def passing(self, filter: Filter, rows: np.ndarray, now: int) -> np.ndarray:
        """Whether each of these items passes the filter, at a cost that does not depend on the catalogue's size."""
        return Predicate(self._attributes, [filter]).of_rows(rows, now)

    def value_codes(self, field: str, rows: np.ndarray) -> np.ndarray:
        """A code for each item's first value of the field, the same for equal values; -1 where it is missing."""
        return self._attributes.first_codes(field, rows)

    def code_column(self, field: str) -> np.ndarray:
        """`value_codes` for every item, kept between calls. Do not write to it, and fetch it anew after `apply`."""
        return self._code_columns.get(field, lambda: CodeColumn(self._attributes, field)).codes()

    def search(self, text: str, limit: int) -> Iterator[list[int]]:
        """The rows of the items whose id, title and category contain every word; best first, listed or not.

        Each step reads a part of the catalogue and gives the best so far. The catalogue may change between steps.
        """
        exact = [row for row in [self.row_of(text)] if row >= 0]
        for rows in best_matches(self._searchable, text, limit):
            yield list(dict.fromkeys(exact + rows))[:limit]


@functools.cache
def _load_kernels() -> None:
    """Runs every kernel once, so that no request waits for Numba to compile or load one."""
    sample = Catalogue()
    sample.apply(ItemChanges(1, [b'{"item_id": "a", "group_id": "b"}'], catalogue_imported=False))
    sample.matches([{"item_id": "a"}], [], now=0).product_bitmap  # noqa: B018
    sample.fields_json(np.zeros(1, np.int32), ["a"])
    sample.describe_fields()
    sample.code_column("item_id")
    list(sample.search("a", limit=1))
    sample.keys_starting(np.zeros(1, np.uint32))
