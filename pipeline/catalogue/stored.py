"""The tables in which items are kept, and how a change reaches each of them."""

import json
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.records import FROM_EVENTS, ItemChanges
from polyrec.pipeline.catalogue.attributes import Attributes
from polyrec.pipeline.catalogue.content import changes_content
from polyrec.pipeline.catalogue.fields import (
    ID_FIELDS,
    LISTING_FIELDS,
    Record,
    filter_values,
    listing_window,
    reply_piece,
)
from polyrec.pipeline.catalogue.products import Products
from polyrec.pipeline.catalogue.ragged import Ragged, open_texts
from polyrec.pipeline.catalogue.records import EncodedRecord, Records, encode
from polyrec.pipeline.catalogue.search import searchable
from polyrec.pipeline.catalogue.table import KeyedRows, keys_of

BATCH = 1000  # records that are held as Python objects at a time
STATE_FILE = "catalogue.json"
LAYOUT = 2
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


class StoredItems:
    """From a snapshot's folder or from nothing. With `spool`, texts go straight to the folder that `save` completes."""

    def __init__(self, folder: Path | None = None, spool: Path | None = None) -> None:
        state: dict = json.loads((folder / STATE_FILE).read_text()) if folder else {"revision": 0, "imported": False}
        self.revision: int = state["revision"]
        self._imported: bool = state["imported"]
        listing = {"listed_from": np.uint32, "listed_until": np.uint32, "from_events": np.bool_, "is_new": np.bool_}
        self._items = KeyedRows(folder, "items", category=np.int32, **listing)
        self._categories = KeyedRows(folder, "categories")
        self._category_names = Ragged(folder, "category_names")
        self._products = Products(folder)
        self._attributes = Attributes(folder, spool)
        self._records = Records(folder, spool)
        self._replies = open_texts(folder, "replies", spool)
        self._searchable = open_texts(folder, "searchable", spool)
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

    def save(self, folder: Path, first_load: np.ndarray | None) -> None:
        """Items whose keys are not in `first_load` count as new; without it, none does."""
        keys = self._items["key"][: self.item_count]
        self._items["is_new"][: len(keys)] = False if first_load is None else ~np.isin(keys, first_load)
        state = {"revision": self.revision, "imported": self._imported, "layout": LAYOUT}
        (folder / STATE_FILE).write_text(json.dumps(state))
        texts = (self._records, self._replies, self._searchable, self._category_names)
        for part in (self._items, self._categories, self._products, self._attributes, *texts):
            part.save(folder)

    def _put(self, texts: Sequence[bytes]) -> np.ndarray:
        """Stores the records that differ from those held, and returns the products whose content they change."""
        known = self.item_count
        latest = {record["item_id"]: record for record in map(orjson.loads, texts)}
        changed: list[tuple[int, Record, EncodedRecord, Record, bool]] = []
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
        marked = np.flatnonzero(self._items["from_events"]).astype(np.int32)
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
