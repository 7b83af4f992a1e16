"""Arrays that workers share until they write to them, and that have room to grow."""

import json
from pathlib import Path

import numpy as np


def capacity_for(rows: int) -> int:
    return rows + rows // 4 + 64


def save_with_spare(path: Path, array: np.ndarray) -> None:
    """Writes a .npy file with zero rows after the array's, so that appending copies only the pages it touches."""
    saved = np.lib.format.open_memmap(path, "w+", array.dtype, (capacity_for(len(array)), *array.shape[1:]))
    saved[: len(array)] = array


def load_shared(path: Path) -> np.ndarray:
    """Maps a .npy file, spare rows included. Writes stay in this process and never reach the file."""
    return np.asarray(np.load(path, mmap_mode="c"))


def with_room(array: np.ndarray, rows: int) -> np.ndarray:
    """The array itself if it has that many rows, else a longer copy that ends in zeros."""
    if rows <= len(array):
        return array
    grown = np.zeros((capacity_for(rows), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


class Columns(dict[str, np.ndarray]):
    """Named arrays whose first `count` rows are in use. They start empty if there is no folder."""

    def __init__(self, folder: Path | None, name: str, **dtypes: type) -> None:
        self.name = name
        self.count: int = json.loads((folder / f"{name}.json").read_text())["count"] if folder else 0
        for column, dtype in dtypes.items():
            self[column] = load_shared(folder / f"{name}.{column}.npy") if folder else np.zeros(0, dtype)

    def grow_to(self, count: int) -> None:
        if count > self.count:
            self.count = count
            self.update({column: with_room(array, count) for column, array in self.items()})

    def reorder(self, rows: np.ndarray) -> None:
        """Keeps these rows, in this order."""
        self.count = len(rows)
        for column, array in self.items():
            self[column] = array[rows]

    def save_count(self, folder: Path) -> None:
        (folder / f"{self.name}.json").write_text(json.dumps({"count": self.count}))

    def save(self, folder: Path) -> None:
        self.save_count(folder)
        for column, array in self.items():
            save_with_spare(folder / f"{self.name}.{column}.npy", array[: self.count])
