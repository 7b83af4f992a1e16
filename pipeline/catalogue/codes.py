"""The loops over items' value codes that Attributes runs."""

from typing import NamedTuple

import numpy as np

from polyrec.pipeline.kernel import kernel

SEVERAL = -2  # in place of a code, for an item with more than one


class ValueTest(NamedTuple):
    """Passed by the ascending `codes`, and by numbers from `low` to `high`."""

    field: int
    codes: np.ndarray = np.zeros(0, np.int32)
    low: float = np.inf
    high: float = -np.inf


@kernel
def find_first_codes(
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
                any_value
                or (wanted[np.searchsorted(wanted[:-1], code)] == code if len(wanted) else low <= numbers[code] <= high)
            ):
                found[i] = code
                break


@kernel
def mark_items(firsts: np.ndarray, ends: np.ndarray, starts: np.ndarray, items: np.ndarray, hit: np.ndarray) -> None:
    """Marks the items of each run of codes."""
    for run in range(len(firsts)):
        for row in items[starts[firsts[run]] : starts[ends[run]]]:
            hit[np.uint32(row)] = True  # unsigned, which spares Numba its check for a negative index


@kernel
def spread_codes(first: int, end: int, starts: np.ndarray, items: np.ndarray, column: np.ndarray) -> None:
    """Writes each of these codes at its items, which start as -1."""
    for code in range(first, end):
        for row in items[starts[code] : starts[code + 1]]:
            column[np.uint32(row)] = code if column[np.uint32(row)] == -1 else SEVERAL


@kernel
def patch_codes(
    rows: np.ndarray,
    before: tuple[np.ndarray, np.ndarray, np.ndarray],
    patches: tuple[np.ndarray, np.ndarray, np.ndarray],
    field_of: np.ndarray,
    counts: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' codes, end to end, and their lengths, once some fields have new ones. Updates the counts of items."""
    (old_codes, start, length), (fields, codes, ends), (value_items, field_items) = before, patches, counts
    room = len(codes)
    for row in rows:
        room += length[row]
    after, lengths, size = np.empty(room, np.int32), np.empty(len(rows), np.int64), 0
    patched = np.zeros(len(field_items), np.bool_)
    for at, row in enumerate(rows):
        for field in fields[ends[at, 0] : ends[at + 1, 0]]:
            patched[field] = True
        first, last_field = size, -1  # the codes of one field lie side by side
        for code in old_codes[start[row] : start[row] + length[row]]:
            if patched[field_of[code]]:
                value_items[code] -= 1
                field_items[field_of[code]] -= field_of[code] != last_field
                last_field = field_of[code]
            else:
                after[size], size = code, size + 1
        last_field = -1
        for code in codes[ends[at, 1] : ends[at + 1, 1]]:
            value_items[code] += 1
            field_items[field_of[code]] += field_of[code] != last_field
            after[size], size, last_field = code, size + 1, field_of[code]
        for field in fields[ends[at, 0] : ends[at + 1, 0]]:
            patched[field] = False
        lengths[at] = size - first
    return after[:size], lengths


@kernel
def list_items(
    item_codes: tuple[np.ndarray, np.ndarray, np.ndarray], new_code: np.ndarray, places: np.ndarray, items: np.ndarray
) -> None:
    """Renumbers the items' codes, and writes each item at the next of each code's `places`."""
    codes, start, length = item_codes
    for row in range(len(start)):
        for entry in range(start[row], start[row] + length[row]):
            codes[entry] = code = new_code[codes[entry]]
            items[places[code]] = row
            places[code] += 1
