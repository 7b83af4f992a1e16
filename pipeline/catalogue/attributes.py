"""Every field's values as small integers, for filters and max_per.

Each distinct pair of field and value has a code. An item keeps the codes of the values that it has, so a field costs
nothing for the items that lack it. A snapshot numbers the codes by field and then by number, and lists each code's
items, so a value or a range is one slice of that list. Items that changed since are tested one by one. Codes are never
reused, so a value that no item has any longer keeps its seventy bytes or so until the next snapshot.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from polyrec.core.records import MARKS
from polyrec.pipeline.catalogue.codes import (
    SEVERAL,
    ValueTest,
    find_first_codes,
    list_items,
    mark_items,
    patch_codes,
    spread_codes,
)
from polyrec.pipeline.catalogue.edits import Edits
from polyrec.pipeline.catalogue.fields import Record, filter_values, number_in
from polyrec.pipeline.catalogue.growing import Columns
from polyrec.pipeline.catalogue.ragged import Ragged, open_texts
from polyrec.pipeline.catalogue.table import KeyedRows, keys_of

_SPELLING_FOLLOWS = b"\xff"  # in `texts`, between a value in lower case and the value itself; UTF-8 has no such byte
_LONGEST_TEXT = 200
_FOUND_BY_SEARCH = frozenset({"item_id", "title", "description", "image_url"})
_NAMES_FILE = "field_names.json"


def value_keys(pairs: Iterable[tuple[str, str]]) -> np.ndarray:
    return keys_of([f"{name}\0{text}" for name, text in pairs])


def _text(name: str, value: str) -> bytes:
    if name in _FOUND_BY_SEARCH or len(value) > _LONGEST_TEXT:
        return b""
    lower = value.casefold()
    return value.encode() if lower == value else lower.encode() + _SPELLING_FOLLOWS + value.encode()


class Attributes:
    def __init__(self, folder: Path | None, spool: Path | None = None) -> None:
        names = json.loads((folder / _NAMES_FILE).read_bytes()) if folder else []
        self.field_numbers: dict[str, int] = {name: number for number, name in enumerate(names)}
        self.fields = Columns(folder, "fields", items=np.int32, first_code=np.int64, end_code=np.int64)
        self.values = KeyedRows(folder, "values", field=np.int32, number=np.float64, items=np.int32)
        self.texts = open_texts(folder, "value_texts", spool)  # empty for long values and those that search finds
        self.edits = Edits()
        self._follows_edits = spool is None
        self._item_codes = Ragged(folder, "item_codes", np.int32)
        self._postings = Columns(folder, "postings", row=np.int32)
        self._posting_starts = Columns(folder, "posting_starts", start=np.int64)
        self._posting_starts.grow_to(1)

    @property
    def item_count(self) -> int:
        return len(self._item_codes)

    def field(self, name: str) -> int:
        return self.field_numbers.get(name, -1)

    def names_in_use(self) -> frozenset[str]:
        counts = self.fields["items"].tolist()
        return frozenset(name for name, number in self.field_numbers.items() if counts[number]) - MARKS

    def commonest_value(self, name: str) -> str:
        """Of a field that some item has."""
        field, later = self.field(name), self._posting_starts.count - 1
        codes = np.r_[self.fields["first_code"][field] : self.fields["end_code"][field], later : self.values.count]
        codes = codes[self.values["field"][codes] == field]
        return self.spelling(codes[self.values["items"][codes].argmax()])

    def spelling(self, code: int) -> str:
        return self.texts[code].rpartition(_SPELLING_FOLLOWS)[2].decode()

    def put(self, rows: np.ndarray, patches: Sequence[Record]) -> None:
        """Gives the items these fields' values, and leaves their other fields."""
        distinct: dict[tuple[str, str], int] = {}
        numbers, fields, entries, ends = self.field_numbers, [], [], [(0, 0)]
        for patch in patches:
            for name, value in patch.items():
                fields.append(numbers.setdefault(name, len(numbers)))
                for text in filter_values(name, value):
                    entries.append(distinct.setdefault((name, text), len(distinct)))
            ends.append((len(fields), len(entries)))
        self.fields.grow_to(len(numbers))
        self._item_codes.grow_to(int(rows.max()) + 1)
        patched = np.array(fields, np.int32), self._add_values(list(distinct))[entries], np.array(ends)
        counts = self.values["items"], self.fields["items"]
        self._item_codes.put(rows, *patch_codes(rows, self._item_codes.arrays, patched, self.values["field"], counts))
        if self._follows_edits:
            self.edits.add(fields, rows.repeat(list(map(len, patches))).tolist())

    def _add_values(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        known = self.values.count
        codes = self.values.add(value_keys(pairs))
        if new := [pair for pair, code in zip(pairs, codes.tolist(), strict=True) if code >= known]:
            added = np.arange(known, self.values.count)
            self.values["field"][added] = [self.field_numbers[name] for name, _ in new]
            self.values["number"][added] = [number_in(text) for _, text in new]
            self.texts.put_bytes(added, [_text(*pair) for pair in new])
        return codes

    def one_of(self, name: str, keys: np.ndarray) -> ValueTest:
        """The test for the values with these `value_keys`."""
        codes = self.values.rows_of(keys)
        return ValueTest(self.field(name), np.sort(codes[codes >= 0]))

    def scan_snapshot(self, test: ValueTest) -> np.ndarray:
        """For each item, whether one of its values passed the test when the snapshot was written."""
        hit, (first, end) = np.zeros(self.item_count, np.bool_), self._codes_in_range(test)
        codes = test.codes[test.codes < self._posting_starts.count - 1].astype(np.int64)
        runs = np.append(codes, first), np.append(codes + 1, end)
        mark_items(*runs, self._posting_starts["start"], self._postings["row"], hit)
        return hit

    def snapshot_rows_between(self, one: ValueTest, other: ValueTest) -> list[np.ndarray]:
        """The snapshot's items with a number that may lie in only one of two ranges of a field."""
        starts, rows = self._posting_starts["start"], self._postings["row"]
        moves = zip(self._codes_in_range(one), self._codes_in_range(other), strict=True)
        return [rows[starts[min(move)] : starts[max(move)]] for move in moves if move[0] != move[1]]

    def _codes_in_range(self, test: ValueTest) -> tuple[int, int]:
        if test.field < 0:
            return 0, 0
        first = self.fields["first_code"].item(test.field)
        numbers = self.values["number"][first : self.fields["end_code"][test.field]]
        low = first + int(numbers.searchsorted(test.low))
        return low, max(low, first + int(numbers.searchsorted(test.high, "right")))

    def scan_rows(self, test: ValueTest, rows: np.ndarray) -> np.ndarray:
        """For each of these items, whether one of its values passes the test now."""
        return self._first(test, False, rows) >= 0

    def first_codes(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self._first(ValueTest(self.field(name)), True, rows)

    def all_first_codes(self, name: str) -> np.ndarray:
        column, field = np.full(self.item_count, -1, np.int32), self.field(name)
        if field >= 0:
            codes = self.fields["first_code"].item(field), self.fields["end_code"].item(field)
            spread_codes(*codes, self._posting_starts["start"], self._postings["row"], column)
            rows = np.append(np.flatnonzero(column == SEVERAL), self.edits.since(0, field))
            column[rows] = self.first_codes(name, rows)
        return column

    def _first(self, test: ValueTest, any_value: bool, rows: np.ndarray) -> np.ndarray:
        found, values = np.empty(len(rows), np.int32), self.values
        rows = np.array(rows, np.int32)
        find_first_codes(test, any_value, values["number"], values["field"], self._item_codes.arrays, rows, found)
        return found

    def save(self, folder: Path) -> None:
        self._sort_values()
        (folder / _NAMES_FILE).write_text(json.dumps(list(self.field_numbers)))
        for part in (self.fields, self.values, self.texts, self._item_codes, self._postings, self._posting_starts):
            part.save(folder)

    def _sort_values(self) -> None:
        values, count = self.values, self.values.count
        order, new_code = np.lexsort((values["number"][:count], values["field"][:count])), np.empty(count, np.int32)
        new_code[order] = np.arange(count)
        values.reorder(order)
        self.texts.reorder(order)
        starts = np.append(0, values["items"].cumsum())
        self._posting_starts["start"], self._posting_starts.count = starts, count + 1
        self._postings.grow_to(int(starts[-1]))
        list_items(self._item_codes.arrays, new_code, starts.copy(), self._postings["row"])
        edges = values["field"].searchsorted(np.arange(self.fields.count + 1))
        self.fields.update(first_code=edges[:-1], end_code=edges[1:])
