"""Who was erased and when, for the lists that workers had not written yet, and those that a restore brings back."""

from pathlib import Path

import numpy as np

from polyrec.core.home import write_atomically

TOMBSTONES = "tombstones"
TOMBSTONE = np.dtype([("user", "<u8"), ("time", "<i8")])


def read_tombstones(folder: Path, name: str = TOMBSTONES) -> np.ndarray:
    path = folder / name
    return np.frombuffer(path.read_bytes() if path.exists() else b"", TOMBSTONE)


def add_tombstones(folder: Path, new: np.ndarray) -> None:
    write_atomically(folder / TOMBSTONES, np.unique(np.concatenate([read_tombstones(folder), new])).tobytes())


def erased_rows(tombstones: np.ndarray, users: np.ndarray, times: np.ndarray) -> np.ndarray:
    """What comes after the erasure belongs to a new user of the same id."""
    tombstones = np.sort(tombstones[tombstones["time"] >= times.min(initial=np.iinfo(np.int64).max)])
    rows = np.flatnonzero(np.isin(users, tombstones["user"]))
    latest = np.searchsorted(tombstones["user"], users[rows], side="right") - 1
    return rows[times[rows] <= tombstones["time"][latest]]
