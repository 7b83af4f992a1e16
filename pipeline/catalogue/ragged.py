"""A piece of any length for each item, all in one array."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from polyrec.pipeline.catalogue.growing import Columns, capacity_for, with_room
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


@kernel
def _store(
    data: np.ndarray, spans: tuple[np.ndarray, np.ndarray], end: int, width: int, pieces: tuple[np.ndarray, ...]
) -> int:
    """Puts each piece in its row's old place if it fits, else at `end`; returns the new end. Arrays as in `_pack`."""
    start, length = spans
    rows, joined, lengths = pieces
    read = 0
    for at, row in enumerate(rows):
        if lengths[at] > length[row]:
            start[row] = end
            end += lengths[at]
        piece, place = joined[read : read + lengths[at] * width], data[start[row] * width :]
        # Writing what is there already would still cost this worker its own copy of the page.
        for i in range(len(piece)):
            if place[i] != piece[i]:
                place[i] = piece[i]
        if length[row] != lengths[at]:
            length[row] = lengths[at]
        read += len(piece)
    return end


class Ragged:
    """Row r is data[start[r] : start[r] + length[r]].

    A longer replacement is appended. Old pieces are dropped whenever the array is full, so memory follows the
    current pieces and not the number of changes.
    """

    def __init__(self, folder: Path | None, name: str, dtype: type = np.uint8) -> None:
        self._spans = Columns(folder, f"{name}_spans", start=np.int64, length=np.int32)
        self._heap = Columns(folder, name, data=dtype)

    def __len__(self) -> int:
        return self._spans.count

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
        self.grow_to(int(rows.max()) + 1)
        needed = int(lengths[lengths > self._spans["length"][rows]].sum())
        if self._heap.count + needed > len(self._heap["data"]):
            self.compact(needed)
        data, start, length = self.arrays
        pieces = rows.astype(np.int64), joined.view(np.uint8), lengths.astype(np.int64)
        self._heap.count = _store(data.view(np.uint8), (start, length), self._heap.count, data.itemsize, pieces)

    def grow_to(self, count: int) -> None:
        self._spans.grow_to(count)

    def reorder(self, rows: np.ndarray) -> None:
        self._spans.reorder(rows)

    def put_bytes(self, rows: np.ndarray, pieces: Sequence[bytes]) -> None:
        self.put(rows, np.frombuffer(bytearray().join(pieces), np.uint8), np.fromiter(map(len, pieces), np.int32))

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


class SpooledRagged(Ragged):
    """For writing a snapshot: the bytes go straight to the file that `save` would write, and stay out of memory."""

    _HEADER_BYTES = 128  # NumPy pads the header of any flat array to this

    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(None, name)
        self._file = (folder / f"{name}.data.npy").open("w+b")
        self._file.seek(self._HEADER_BYTES)

    def __getitem__(self, row: int) -> bytes:
        self._file.flush()
        _, start, length = self.arrays
        return os.pread(self._file.fileno(), length.item(row), self._HEADER_BYTES + start.item(row))

    def put(self, rows: np.ndarray, joined: np.ndarray, lengths: np.ndarray) -> None:
        self.grow_to(int(rows.max()) + 1)
        self._spans["start"][rows], self._spans["length"][rows] = self._heap.count + lengths.cumsum() - lengths, lengths
        self._heap.count += self._file.write(joined.data)

    def save(self, folder: Path) -> None:
        self._spans.save(folder)
        self._heap.save_count(folder)
        size = capacity_for(self._heap.count)
        with self._file as file:
            file.truncate(self._HEADER_BYTES + size)
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (size,)})


def open_texts(folder: Path | None, name: str, spool: Path | None) -> Ragged:
    return SpooledRagged(spool, name) if spool else Ragged(folder, name)
