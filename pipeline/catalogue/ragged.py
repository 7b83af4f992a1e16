"""A piece of any length for each item, all in one array."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from polyrec.pipeline.catalogue.growing import Columns, with_room
from polyrec.pipeline.kernel import kernel


@kernel
def _pack(source: np.ndarray, start: np.ndarray, length: np.ndarray, width: int, target: np.ndarray) -> None:
    """Copies the pieces end to end and updates `start`. The arrays are bytes, `width` of them to an element."""
    end = 0
    for row in range(len(start)):
        piece, place = source[start[row] * width :], target[end * width :]
        for i in range(length[row] * width):
            place[i] = piece[i]
        start[row] = end
        end += length[row]


class Ragged:
    """Row r is data[start[r] : start[r] + length[r]].

    A replacement is appended. Old pieces are dropped whenever the array is full, so memory follows the current
    pieces and not the number of changes.
    """

    def __init__(self, folder: Path | None, name: str, dtype: type = np.uint8) -> None:
        self._spans = Columns(folder, f"{name}_spans", start=np.int64, length=np.int32)
        self._heap = Columns(folder, name, data=dtype)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """data, start, length"""
        return self._heap["data"], self._spans["start"], self._spans["length"]

    def __getitem__(self, row: int) -> bytes:
        data, start, length = self.arrays
        first = start.item(row)
        return data[first : first + length.item(row)].tobytes()

    def put(self, rows: np.ndarray, joined: np.ndarray, lengths: np.ndarray) -> None:
        """Replaces or adds the distinct `rows`, whose pieces lie end to end in `joined`."""
        self._spans.grow_to(int(rows.max()) + 1)
        if self._heap.count + len(joined) > len(self._heap["data"]):
            self._spans["length"][rows] = 0
            self.compact(len(joined))
        data, start, length = self.arrays
        end = self._heap.count
        data[end : end + len(joined)] = joined
        start[rows] = end + lengths.cumsum() - lengths
        length[rows] = lengths
        self._heap.count += len(joined)

    def put_bytes(self, rows: np.ndarray, pieces: Sequence[bytes]) -> None:
        self.put(rows, np.frombuffer(b"".join(pieces), np.uint8), np.fromiter(map(len, pieces), np.int32))

    def compact(self, extra: int = 0) -> None:
        """Lays the pieces end to end in row order, in a new array with room for `extra` more elements."""
        data, start, length = self.arrays
        used = int(length.sum())
        packed = with_room(data[:0].copy(), used + extra)
        _pack(data.view(np.uint8), start[: self._spans.count], length, data.itemsize, packed.view(np.uint8))
        self._heap["data"], self._heap.count = packed, used

    def save(self, folder: Path) -> None:
        self._spans.save(folder)
        self._heap.save(folder)
