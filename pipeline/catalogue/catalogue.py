"""The catalogue as one worker sees it."""

import functools
import json
import operator
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.records import FROM_EVENTS, ItemChanges
from polyrec.core.schema.lists import Filter
from polyrec.pipeline.catalogue.attributes import Attributes
from polyrec.pipeline.catalogue.content import same_content
from polyrec.pipeline.catalogue.fields import Record, listing_window, members, reply_piece
from polyrec.pipeline.catalogue.filters import FilterCache
from polyrec.pipeline.catalogue.products import Products
from polyrec.pipeline.catalogue.ragged import Ragged
from polyrec.pipeline.catalogue.search import best_matches, searchable
from polyrec.pipeline.catalogue.table import KeyedRows, keys_of

BATCH = 5000  # records that are held as Python objects at a time
_STATE_FILE = "catalogue.json"


class CatalogueArrays(NamedTuple):
    """The catalogue for Numba kernels. Arrays may be longer than the counts; fetch them anew after `apply`."""

    table_keys: np.ndarray  # with table_rows, for find_row: key_of(item_id) to item row
    table_rows: np.ndarray
    item_keys: np.ndarray
    product_of: np.ndarray
    category: np.ndarray  # the code of the item's first category, or -1
    listed_from: np.ndarray  # an item is listed while listed_from <= now < listed_until
    listed_until: np.ndarray
    next_variant: np.ndarray  # -1 after a product's last item
    first_variant: np.ndarray  # per product; -1 if it has lost all its items
    product_keys: np.ndarray  # the same in every bundle
    json_bytes: np.ndarray  # each item's "item_id":…,"title":…,"category":… without braces
    json_start: np.ndarray
    json_length: np.ndarray


class Changed(NamedTuple):
    """Products in ascending order. One that has no variants left is in neither."""

    content: np.ndarray  # new, with a variant more or fewer, or changed in more than their listing
    anything: np.ndarray


class Catalogue:
    """Items and products, from a snapshot's folder or from nothing. Rows are only ever added. Not thread-safe."""

    def __init__(self, folder: Path | None = None) -> None:
        state = json.loads((folder / _STATE_FILE).read_text()) if folder else {"revision": 0, "imported": False}
        self.revision: int = state["revision"]
        self._imported: bool = bool(state["imported"])
        self._items = KeyedRows(
            folder, "items", category=np.int32, listed_from=np.uint32, listed_until=np.uint32, from_events=np.bool_
        )
        self._categories = KeyedRows(folder, "categories")
        self._products = Products(folder)
        self._attributes = Attributes(folder)
        self._records = Ragged(folder, "records")
        self._replies = Ragged(folder, "replies")
        self._searchable = Ragged(folder, "searchable")
        self._filters = FilterCache(self._attributes, self.item_count)
        self.arrays = self._current_arrays()
        if folder:
            _load_kernels()

    @property
    def item_count(self) -> int:
        return self._items.count

    @property
    def product_count(self) -> int:
        return self._products.rows.count

    @property
    def category_count(self) -> int:
        return self._categories.count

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

    def item_id(self, row: int) -> str:
        return self.record(row)["item_id"]

    def record(self, row: int) -> Record:
        record = orjson.loads(self._records[row])
        record.pop(FROM_EVENTS, None)
        return record

    def records(self, rows: Iterable[int]) -> Iterator[Record]:
        return map(self.record, rows)

    def matching(self, filter: Filter, now: int) -> np.ndarray:
        """Whether each item passes the filter, listed or not. Do not write to the result.

        It is the same object for as long as the filter, its resolved times and the catalogue stay the same.
        """
        return self._filters.matching(filter, now, self.item_count)

    def value_codes(self, field: str, rows: np.ndarray) -> np.ndarray:
        """A code for each item's first value of the field, the same for equal values; -1 where it is missing."""
        return self._attributes.first_codes(field, rows)

    def search(self, text: str, limit: int) -> list[int]:
        """The rows of the items whose id or title contains every word, in any case; best first, listed or not."""
        rows = best_matches(self._searchable, self.item_count, text, limit)
        exact = self.row_of(text)
        return rows if exact < 0 else list(dict.fromkeys([exact, *rows]))[:limit]

    def apply(self, changes: ItemChanges) -> Changed:
        """Takes in changed records."""
        self._edited = [np.zeros(0, np.int32)]
        if changes.catalogue_imported != self._imported:
            self._imported = changes.catalogue_imported
            self._relist_items_from_events()
        touched = [np.zeros(0, np.int32)]
        touched += [self._put(changes.records[at : at + BATCH]) for at in range(0, len(changes.records), BATCH)]
        self.revision = changes.revision
        arrays = self._current_arrays()
        if not all(map(operator.is_, arrays, self.arrays)):
            self.arrays = arrays
        products = np.unique(np.concatenate(touched))
        products = products[arrays.first_variant[products] >= 0]
        return Changed(products, np.union1d(products, arrays.product_of[np.concatenate(self._edited)]))

    def save(self, folder: Path) -> None:
        (folder / _STATE_FILE).write_text(json.dumps({"revision": self.revision, "imported": self._imported}))
        texts = (self._records, self._replies, self._searchable)
        for part in (self._items, self._categories, self._products, self._attributes, *texts):
            part.save(folder)

    def _put(self, encoded: Sequence[bytes]) -> np.ndarray:
        """Stores the records that differ from those held, and returns the products whose content they change."""
        known = self.item_count
        parsed = list(map(orjson.loads, encoded))
        latest = {record["item_id"]: at for at, record in enumerate(parsed)}
        changed = {
            row: at
            for row, at in zip(self._items.add(keys_of(latest)).tolist(), latest.values(), strict=True)
            if row >= known or self._records[row] != encoded[at]
        }
        if not changed:
            return np.zeros(0, np.int32)
        rows, records = np.fromiter(changed, np.int32), [parsed[at] for at in changed.values()]
        new_content = [row >= known or not same_content(self.record(row), parsed[at]) for row, at in changed.items()]

        self._records.put_bytes(rows, [encoded[at] for at in changed.values()])
        self._replies.put_bytes(rows, list(map(reply_piece, records)))
        self._searchable.put_bytes(rows, list(map(searchable, records)))
        self._set_categories(rows, records)
        self._set_listing(rows, records)
        self._attributes.put(rows, records)
        before = self._products.put(rows, records, self._items["key"][rows])
        after = self._products.variants["product_of"][rows]
        return np.concatenate([after[new_content], before[(before != after) & (before >= 0)]])

    def _set_categories(self, rows: np.ndarray, records: Sequence[Record]) -> None:
        firsts = [next(iter(members("category", record.get("category"))), "") for record in records]
        names = [name for name in dict.fromkeys(firsts) if name]
        codes = dict(zip(names, self._categories.add(keys_of(names)).tolist(), strict=True))
        self._items["category"][rows] = [codes.get(name, -1) for name in firsts]

    def _set_listing(self, rows: np.ndarray, records: Sequence[Record]) -> None:
        windows = [listing_window(record, self._imported) for record in records]
        self._items["listed_from"][rows], self._items["listed_until"][rows] = zip(*windows, strict=True)
        self._items["from_events"][rows] = [bool(record.get(FROM_EVENTS)) for record in records]
        self._filters.note_edit(rows, self.item_count)
        self._edited.append(rows)

    def _relist_items_from_events(self) -> None:
        marked = np.flatnonzero(self._items["from_events"])
        for at in range(0, len(marked), BATCH):
            rows = marked[at : at + BATCH]
            self._set_listing(rows, [orjson.loads(self._records[row]) for row in rows])

    def _current_arrays(self) -> CatalogueArrays:
        items, products, variants = self._items, self._products.rows, self._products.variants
        return CatalogueArrays(
            items.table_keys,
            items.table_rows,
            items["key"],
            variants["product_of"],
            items["category"],
            items["listed_from"],
            items["listed_until"],
            variants["next_variant"],
            products["first_variant"],
            products["key"],
            *self._replies.arrays,
        )


@functools.cache
def _load_kernels() -> None:
    """Runs every kernel once, so that no request waits for Numba to compile or load one."""
    sample = Catalogue()
    sample.apply(ItemChanges(1, [b'{"item_id": "a"}'], catalogue_imported=False))
    sample.matching({"item_id": "a"}, now=0)
    sample.search("a", limit=1)
    sample.keys_starting(np.zeros(1, np.uint32))
