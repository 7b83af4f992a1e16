"""Rows found by a 64-bit key, through a hash table that is two plain arrays and so can be mapped."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from polyrec.core.records import key_of
from polyrec.pipeline.catalogue.growing import Columns, load_shared
from polyrec.pipeline.kernel import inlined, kernel

MAX_LOAD = 0.75
_SCRAMBLE = 0x61C88647


@inlined
def _first_slot(high_half: int, size: int) -> int:
    """Scrambled, since a store may hand keys over in ascending order, which would crowd one end of the table."""
    return (high_half * _SCRAMBLE & 0xFFFFFFFF) * size >> 32


@inlined
def _slot(table_keys: np.ndarray, table_rows: np.ndarray, key: np.uint64) -> int:
    """Where the key is, or would go."""
    size = len(table_rows)
    slot = _first_slot(int(np.int64(key >> np.uint64(32))), size)
    while table_rows[slot] >= 0 and table_keys[slot] != key:
        slot = slot + 1 if slot + 1 < size else 0
    return slot


@kernel
def find_row(table_keys: np.ndarray, table_rows: np.ndarray, key: np.uint64) -> int:
    """The key's row, or -1."""
    return table_rows[_slot(table_keys, table_rows, np.uint64(key))]


@kernel
def _look_up(table_keys: np.ndarray, table_rows: np.ndarray, keys: np.ndarray, rows: np.ndarray, next_row: int) -> int:
    """Fills `rows`. Unless `next_row` is -1, absent keys get rows from there on; returns the next one still free."""
    for i in range(len(keys)):
        slot = _slot(table_keys, table_rows, keys[i])
        if table_rows[slot] < 0 and next_row >= 0:
            table_keys[slot] = keys[i]
            table_rows[slot] = next_row
            next_row += 1
        rows[i] = table_rows[slot]
    return next_row


@kernel
def _keys_starting(table_keys: np.ndarray, table_rows: np.ndarray, high_halves: np.ndarray) -> np.ndarray:
    found = []
    for high_half in high_halves:
        slot = _first_slot(high_half, len(table_rows))
        while table_rows[slot] >= 0:
            if np.int64(table_keys[slot] >> np.uint64(32)) == high_half:
                found.append(table_keys[slot])
            slot = (slot + 1) % len(table_rows)
    return np.array(found, np.uint64)


def keys_of(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(key_of, texts), np.uint64)


class KeyedRows(Columns):
    """Columns with a row for each distinct key, in order of first appearance. Column `key` holds the keys."""

    def __init__(self, folder: Path | None, name: str, **dtypes: type) -> None:
        super().__init__(folder, name, key=np.uint64, **dtypes)
        if folder:
            self.table_keys = load_shared(folder / f"{name}.table_keys.npy")
            self.table_rows = load_shared(folder / f"{name}.table_rows.npy")
        else:
            self._rebuild_table(0)

    def row_of(self, text: str) -> int:
        return find_row(self.table_keys, self.table_rows, np.uint64(key_of(text)))

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        rows = np.empty(len(keys), np.int32)
        # One array type means one compilation, whether the keys come from a buffer or a record's field.
        _look_up(self.table_keys, self.table_rows, np.array(keys, np.uint64), rows, -1)
        return rows

    def keys_starting(self, high_halves: np.ndarray) -> np.ndarray:
        return _keys_starting(self.table_keys, self.table_rows, high_halves.astype(np.int64))

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The keys' rows, after appending one for each key that had none."""
        if self.count + len(keys) > MAX_LOAD * len(self.table_rows):
            self._rebuild_table(self.count + len(keys))
        rows, known = np.empty(len(keys), np.int32), self.count
        self.grow_to(_look_up(self.table_keys, self.table_rows, keys, rows, known))
        if self.count > known:
            new = rows >= known
            self["key"][rows[new]] = keys[new]
        return rows

    def reorder(self, rows: np.ndarray) -> None:
        super().reorder(rows)
        self._rebuild_table(self.count)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self._rebuild_table(self.count)
        np.save(folder / f"{self.name}.table_keys.npy", self.table_keys)
        np.save(folder / f"{self.name}.table_rows.npy", self.table_rows)

    def _rebuild_table(self, expected_rows: int) -> None:
        size = 2 * expected_rows + 64
        self.table_keys, self.table_rows = np.zeros(size, np.uint64), np.full(size, -1, np.int32)
        _look_up(self.table_keys, self.table_rows, self["key"][: self.count], np.empty(self.count, np.int32), 0)
