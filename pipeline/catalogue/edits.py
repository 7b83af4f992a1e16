"""Which items changed in which field since the snapshot, so that what is derived from a field can follow cheaply."""

from collections import defaultdict

import numpy as np

from polyrec.pipeline.catalogue.growing import Columns

_NO_ROWS = np.zeros(0, np.int32)


class _FieldEdits(Columns):
    """Oldest first. Only an item's last edit is kept for long, so memory follows the items and not the edits."""

    def __init__(self) -> None:
        super().__init__(None, "", row=np.int32, edit=np.int64)
        self._tidy_at = 0

    def add(self, rows: list[int], edit: int) -> None:
        known = self.count
        self.grow_to(known + len(rows))
        self["row"][known : self.count], self["edit"][known : self.count] = rows, edit
        if self.count > self._tidy_at:
            places, last = np.arange(self.count), np.empty(self["row"].max() + 1, np.int64)
            last[self["row"][: self.count]] = places
            self.reorder(places[last[self["row"][: self.count]] == places])
            self._tidy_at = 2 * self.count + 1000


class Edits:
    def __init__(self) -> None:
        self.latest = 0  # the snapshot is edit 0
        self._by_field: dict[int, _FieldEdits] = defaultdict(_FieldEdits)

    def add(self, fields: list[int], rows: list[int]) -> None:
        """One more edit, in which each of the rows changed in the field beside it."""
        self.latest += 1
        by_field = defaultdict(list)
        for field, row in zip(fields, rows, strict=True):
            by_field[field].append(row)
        for field, changed in by_field.items():
            self._by_field[field].add(changed, self.latest)

    def since(self, edit: int, field: int) -> np.ndarray:
        """The rows that changed in the field after that edit. One may appear more than once."""
        if (log := self._by_field.get(field)) is None:
            return _NO_ROWS
        return log["row"][log["edit"][: log.count].searchsorted(edit, "right") : log.count]
