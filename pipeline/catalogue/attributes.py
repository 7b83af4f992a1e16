"""Every field's values as small integers, for filters and max_per.

Each distinct pair of field and value has a code. An item keeps the codes of the values that it has, so a field costs
nothing for the items that lack it. A snapshot also holds them sorted by field, which is what a filter scans; items
that changed since are tested one by one. Codes are never reused, so a value that no item has any longer keeps its
fifty bytes or so until the next snapshot.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polyrec.pipeline.catalogue.fields import Record, members, number_in
from polyrec.pipeline.catalogue.growing import Columns
from polyrec.pipeline.catalogue.ragged import Ragged
from polyrec.pipeline.catalogue.table import KeyedRows, keys_of
from polyrec.pipeline.kernel import kernel

_NOTHING_WANTED = np.zeros(0, np.bool_)


class ValueTest(NamedTuple):
    """Passed by the codes that `wanted` marks or, if that is empty, by numbers from `low` to `high`."""

    field: int
    wanted: np.ndarray
    low: float = 0.0
    high: float = 0.0


@kernel
def _scan_column(test: ValueTest, numbers: np.ndarray, rows: np.ndarray, codes: np.ndarray, hit: np.ndarray) -> None:
    _, wanted, low, high = test
    # Unsigned indexes spare Numba its check for negative ones, and `|=` spares a branch.
    if len(wanted):
        for i in range(len(rows)):
            hit[np.uint32(rows[i])] |= wanted[np.uint32(codes[i])]
    else:
        for i in range(len(rows)):
            number = numbers[np.uint32(codes[i])]
            hit[np.uint32(rows[i])] |= (low <= number) & (number <= high)


@kernel
def _first_codes(
    test: ValueTest,
    any_value: bool,
    numbers: np.ndarray,
    field_of: np.ndarray,
    item_codes: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    found: np.ndarray,
) -> None:
    field, wanted, low, high = test
    codes, start, length = item_codes
    for i in range(len(rows)):
        found[i] = -1
        for entry in range(start[rows[i]], start[rows[i]] + length[rows[i]]):
            code = codes[entry]
            if field_of[code] == field and (
                any_value or (wanted[code] if len(wanted) else low <= numbers[code] <= high)
            ):
                found[i] = code
                break


def _value_keys(pairs: Iterable[tuple[int, str]]) -> np.ndarray:
    return keys_of([f"{field}:{text}" for field, text in pairs])


class Attributes:
    def __init__(self, folder: Path | None) -> None:
        self._fields = KeyedRows(folder, "fields", column_start=np.int64, column_end=np.int64)
        self._values = KeyedRows(folder, "values", field=np.int32, number=np.float64)
        self._item_codes = Ragged(folder, "item_codes", np.int32)
        self._by_field = Columns(folder, "by_field", row=np.int32, code=np.int32)

    def put(self, rows: np.ndarray, records: Sequence[Record]) -> None:
        names = list(dict.fromkeys(name for record in records for name in record))
        fields = dict(zip(names, self._fields.add(keys_of(names)).tolist(), strict=True))
        distinct: dict[tuple[int, str], int] = {}
        entries, ends = [], [0]
        for record in records:
            for name, value in record.items():
                for text in members(name, value):
                    entries.append(distinct.setdefault((fields[name], text), len(distinct)))
            ends.append(len(entries))
        self._item_codes.put(rows, self._add_values(list(distinct))[entries], np.diff(ends))

    def _add_values(self, pairs: list[tuple[int, str]]) -> np.ndarray:
        known = self._values.count
        codes = self._values.add(_value_keys(pairs))
        new = [pair for pair, code in zip(pairs, codes.tolist(), strict=True) if code >= known]
        self._values["field"][known : self._values.count] = [field for field, _ in new]
        self._values["number"][known : self._values.count] = [number_in(text) for _, text in new]
        return codes

    def equal_to(self, name: str, values: Any) -> ValueTest:
        field = self._fields.row_of(name)
        wanted = np.zeros(self._values.count + 1, np.bool_)  # values that no item has, code -1, mark the extra place
        wanted[self._values.rows_of(_value_keys((field, text) for text in members(name, values)))] = True
        return ValueTest(field, wanted)

    def between(self, name: str, low: float, high: float) -> ValueTest:
        return ValueTest(self._fields.row_of(name), _NOTHING_WANTED, float(low), float(high))

    def scan_snapshot(self, test: ValueTest, item_count: int) -> np.ndarray:
        """For each item, whether one of its values passed the test when the snapshot was written."""
        hit = np.zeros(item_count, np.bool_)
        if test.field >= 0:
            column = slice(self._fields["column_start"][test.field], self._fields["column_end"][test.field])
            rows, codes = self._by_field["row"][column], self._by_field["code"][column]
            _scan_column(test, self._values["number"], rows, codes, hit)
        return hit

    def scan_rows(self, test: ValueTest, rows: np.ndarray) -> np.ndarray:
        """For each of these items, whether one of its values passes the test now."""
        return self._first(test, False, rows) >= 0

    def first_codes(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self._first(ValueTest(self._fields.row_of(name), _NOTHING_WANTED), True, rows)

    def _first(self, test: ValueTest, any_value: bool, rows: np.ndarray) -> np.ndarray:
        found, values = np.empty(len(rows), np.int32), self._values
        rows = np.array(rows, np.int64)
        _first_codes(test, any_value, values["number"], values["field"], self._item_codes.arrays, rows, found)
        return found

    def save(self, folder: Path) -> None:
        self._sort_by_field()
        for part in (self._fields, self._values, self._item_codes, self._by_field):
            part.save(folder)

    def _sort_by_field(self) -> None:
        self._item_codes.compact()
        codes, _, lengths = self._item_codes.arrays
        rows = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        fields = self._values["field"][codes[: len(rows)]]
        order = np.argsort(fields, kind="stable")
        self._by_field.update(row=rows[order], code=codes[order])
        self._by_field.count = len(order)
        sizes = np.bincount(fields, minlength=self._fields.count)
        self._fields.update(column_start=sizes.cumsum() - sizes, column_end=sizes.cumsum())
