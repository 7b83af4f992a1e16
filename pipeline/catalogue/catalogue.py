"""The catalogue as one worker sees it."""

import functools
import json
import operator
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.records import FROM_EVENTS, MARKS, ItemChanges
from polyrec.core.schema.catalogue import ItemField
from polyrec.core.schema.lists import Filter
from polyrec.pipeline.catalogue.attributes import Attributes
from polyrec.pipeline.catalogue.content import changes_content
from polyrec.pipeline.catalogue.fields import (
    EMBEDDING,
    ID_FIELDS,
    LISTING_FIELDS,
    Record,
    filter_values,
    listing_window,
    reply_piece,
)
from polyrec.pipeline.catalogue.filters import Predicate
from polyrec.pipeline.catalogue.growing import Columns
from polyrec.pipeline.catalogue.products import Products
from polyrec.pipeline.catalogue.ragged import Ragged, open_texts
from polyrec.pipeline.catalogue.records import Encoded, Records, encode
from polyrec.pipeline.catalogue.search import best_matches, searchable
from polyrec.pipeline.catalogue.summary import describe_fields
from polyrec.pipeline.catalogue.table import KeyedRows, keys_of
from polyrec.pipeline.catalogue.views import CodeColumn, Matches, RecentViews

BATCH = 1000  # records that are held as Python objects at a time
_STATE_FILE = "catalogue.json"
_LAYOUT = 2
_NO_ROWS = np.zeros(0, np.int32)


class CatalogueArrays(NamedTuple):
    """The catalogue for Numba kernels. Arrays may be longer than the counts; fetch them anew after `apply`."""

    table_keys: np.ndarray  # with table_rows, for find_row: key_of(item_id) to item row
    table_rows: np.ndarray
    item_keys: np.ndarray
    product_of: np.ndarray
    category: np.ndarray  # the code of the item's first category, or -1
    listed_from: np.ndarray  # an item is listed while listed_from <= now < listed_until
    listed_until: np.ndarray
    is_new: np.ndarray  # added after the first model's catalogue
    next_variant: np.ndarray  # -1 after a product's last item
    first_variant: np.ndarray  # per product; -1 if it has lost all its items
    product_keys: np.ndarray  # the same in every bundle
    json_bytes: np.ndarray  # each item's "item_id":…,"title":…,"category":… without braces
    json_start: np.ndarray
    json_length: np.ndarray


class Changed(NamedTuple):
    """Products in ascending order. One that has no variants left is in neither."""

    content: np.ndarray  # new, with a variant more or fewer, or changed in what a model reads of them
    anything: np.ndarray


class Catalogue:
    """Items and products, from a snapshot's folder or from nothing. Rows are only ever added. Not thread-safe."""

    def __init__(self, folder: Path | None = None, spool: Path | None = None) -> None:
        """With `spool`, texts go straight to that folder, and the catalogue is good only for saving there."""
        state = json.loads((folder / _STATE_FILE).read_text()) if folder else {"revision": 0, "imported": False}
        self.revision: int = state["revision"]
        self._imported: bool = bool(state["imported"])
        if folder and state.get("layout") != _LAYOUT:
            # Its tables are made anew from its records, in the same rows. Mapped files outlive their names.
            with tempfile.TemporaryDirectory() as scratch:
                Catalogue.write(Path(scratch), self._pages(Ragged(folder, "records")))
                self._open(Path(scratch), None)
        else:
            self._open(folder, spool)
        if folder:
            _load_kernels()

    def _pages(self, records: Ragged) -> Iterator[ItemChanges]:
        for at in range(0, len(records) + 1, BATCH):
            rows = range(at, min(at + BATCH, len(records)))
            yield ItemChanges(self.revision, [records[row] for row in rows], self._imported)

    def _open(self, folder: Path | None, spool: Path | None) -> None:
        listing = {"listed_from": np.uint32, "listed_until": np.uint32, "from_events": np.bool_, "is_new": np.bool_}
        self._items = KeyedRows(folder, "items", category=np.int32, **listing)
        self._categories = KeyedRows(folder, "categories")
        self._category_names = Ragged(folder, "category_names")
        self._products = Products(folder)
        self._attributes = Attributes(folder, spool)
        self._records = Records(folder, spool)
        self._replies = open_texts(folder, "replies", spool)
        self._searchable = open_texts(folder, "searchable", spool)
        self._matches = RecentViews[Matches](self._attributes, bytes_per_item=1)
        self._code_columns = RecentViews[CodeColumn](self._attributes, bytes_per_item=4)
        self.field_names = self._attributes.names_in_use()  # of the fields that some item has
        self.arrays = self._current_arrays()

    @property
    def item_count(self) -> int:
        return self._items.count

    @property
    def product_count(self) -> int:
        return self._products.rows.count

    @property
    def category_count(self) -> int:
        return self._categories.count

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

    def apply(self, changes: ItemChanges) -> Changed:
        """Takes in changed records."""
        self._edited = [_NO_ROWS]
        if changes.catalogue_imported != self._imported:
            self._imported = changes.catalogue_imported
            self._relist_items_from_events()
        touched = [_NO_ROWS]
        touched += [self._put(changes.records[at : at + BATCH]) for at in range(0, len(changes.records), BATCH)]
        self.revision = changes.revision
        if (names := self._attributes.names_in_use()) != self.field_names:
            self.field_names = names
        arrays = self._current_arrays()
        if not all(map(operator.is_, arrays, self.arrays)):
            self.arrays = arrays
        products = np.unique(np.concatenate(touched))
        products = products[arrays.first_variant[products] >= 0]
        return Changed(products, np.union1d(products, arrays.product_of[np.concatenate(self._edited)]))

    @classmethod
    def write(cls, folder: Path, pages: Iterable[ItemChanges], earlier: Path | None = None) -> None:
        """Writes a snapshot. An item is new if the `earlier` snapshot lacks it or has it as new."""
        folder.mkdir(parents=True, exist_ok=True)
        catalogue = cls(spool=folder)
        for page in pages:
            catalogue.apply(page)
        items = catalogue._items
        items["is_new"][: items.count] = False
        if earlier:
            items["is_new"][: items.count] = ~np.isin(items["key"][: items.count], _first_load(earlier))
        catalogue._save(folder)

    def _save(self, folder: Path) -> None:
        state = {"revision": self.revision, "imported": self._imported, "layout": _LAYOUT}
        (folder / _STATE_FILE).write_text(json.dumps(state))
        texts = (self._records, self._replies, self._searchable, self._category_names)
        for part in (self._items, self._categories, self._products, self._attributes, *texts):
            part.save(folder)

    def _put(self, texts: Sequence[bytes]) -> np.ndarray:
        """Stores the records that differ from those held, and returns the products whose content they change."""
        known = self.item_count
        latest = {record["item_id"]: record for record in map(orjson.loads, texts)}
        changed: list[tuple[int, Record, Encoded, Record, bool]] = []
        for row, record in zip(self._items.add(keys_of(latest)).tolist(), latest.values(), strict=True):
            new = encode(record)
            if row >= known:
                changed.append((row, record, new, record, True))
            elif difference := self._records.compare(row, record, new):
                changed.append((row, record, new, difference[1], changes_content(*difference)))
        if not changed:
            return _NO_ROWS
        numbers, records, encoded, patches, new_content = zip(*changed, strict=True)
        rows, fields = np.array(numbers, np.int32), set[str]().union(*patches)
        self._edited.append(rows)

        self._items["is_new"][known : self.item_count] = True
        self._records.put(rows, encoded)
        self._attributes.put(rows, patches)
        if fields & {"item_id", *LISTING_FIELDS}:
            self._set_listing(rows, records)
        if fields & {"item_id", "title", "category"}:
            self._replies.put_bytes(rows, list(map(reply_piece, records)))
            self._searchable.put_bytes(rows, list(map(searchable, records)))
            self._set_categories(rows, records)
        if not fields & ID_FIELDS:
            return self._products.variants["product_of"][rows[list(new_content)]]
        before = self._products.put(rows, records, self._items["key"][rows])
        after = self._products.variants["product_of"][rows]
        moved = before != after
        return np.concatenate([after[np.array(new_content) | moved], before[moved & (before >= 0)]])

    def _set_categories(self, rows: np.ndarray, records: Sequence[Record]) -> None:
        firsts = [next(iter(filter_values("category", record.get("category"))), "") for record in records]
        names = [name for name in dict.fromkeys(firsts) if name]
        codes = dict(zip(names, self._categories.add(keys_of(names)).tolist(), strict=True))
        if new := {code: name.encode() for name, code in codes.items() if code >= len(self._category_names)}:
            self._category_names.put_bytes(np.array(list(new)), list(new.values()))
        self._items["category"][rows] = [codes.get(name, -1) for name in firsts]

    def _set_listing(self, rows: np.ndarray, records: Sequence[Record]) -> None:
        windows = [listing_window(record, self._imported) for record in records]
        self._items["listed_from"][rows], self._items["listed_until"][rows] = zip(*windows, strict=True)
        self._items["from_events"][rows] = [bool(record.get(FROM_EVENTS)) for record in records]

    def _relist_items_from_events(self) -> None:
        marked = np.flatnonzero(self._items["from_events"])
        for at in range(0, len(marked), BATCH):
            self._edited.append(rows := marked[at : at + BATCH])
            self._set_listing(rows, list(map(self._records.short, rows)))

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
            items["is_new"],
            variants["next_variant"],
            products["first_variant"],
            products["key"],
            *self._replies.arrays,
        )


def _first_load(snapshot: Path) -> np.ndarray:
    """The keys of the snapshot's items that are not new. The first layout marks none as new."""
    items, marks = Columns(snapshot, "items", key=np.uint64), snapshot / "items.is_new.npy"
    keys = items["key"][: items.count]
    return keys[~np.load(marks)[: items.count]] if marks.exists() else keys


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
