"""Erases users from the impressions, for good.

An erased user's lists become anonymous, so traffic totals stay as they are, and the user leaves every experiment.
A tombstone catches the lists that workers had not written yet, and those that a restore brings back.
"""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home, write_atomically
from polyrec.core.impressions.database import database_path, transaction
from polyrec.core.impressions.files import INCOMING, KEPT, LOCK, blank_rows, fingerprints, list_files, read_lists
from polyrec.core.impressions.user_tallies import remove_users

__all__ = ["LOCK", "erase_users", "restore_impressions", "without_erased"]

_TOMBSTONES = "erased"
_TOMBSTONE = np.dtype([("user", "<u8"), ("time", "<i8")])
_MARGIN_MS = 1000  # for requests in flight, and for other machines' clocks


def erase_users(home: Home, user_ids: Sequence[str]) -> None:
    new = np.empty(len(user_ids), _TOMBSTONE)
    new["user"] = fingerprints(user_ids)
    try:
        with home.lock(LOCK):
            new["time"] = time.time() * 1000 + _MARGIN_MS
            _add_tombstones(home, new)
            _apply(home, new)
    except OSError as error:
        raise StoreUnavailableError(
            f"The user's impressions could not be erased ({error.strerror}). Check the home's disk, then erase again."
        ) from error


def restore_impressions(home: Home, unpacked: Path) -> None:
    """Moves a backup's impressions folder in, in place of the home's. Users erased in either stay erased."""
    folder = home.impressions_dir
    with home.lock(LOCK):
        _add_tombstones(home, _read_tombstones(unpacked))
        for path in folder.rglob("*"):
            if path.is_file() and path != folder / _TOMBSTONES:
                path.unlink(missing_ok=True)
        for path in list(unpacked.rglob("*")):
            if path.is_file() and path != unpacked / _TOMBSTONES:
                target = folder / path.relative_to(unpacked)
                target.parent.mkdir(exist_ok=True)
                shutil.move(path, target)
        _apply(home, _read_tombstones(folder))


def without_erased(home: Home, lists: pa.Table) -> pa.Table:
    """For lists that were on their way while a user was erased."""
    rows = _erased_rows(lists, _read_tombstones(home.impressions_dir))
    for name in ("user", "request") if len(rows) else ():
        column = lists[name].to_numpy().copy()
        column[rows] = 0
        lists = lists.set_column(lists.schema.get_field_index(name), name, pa.array(column))
    return lists


def _read_tombstones(folder: Path) -> np.ndarray:
    path = folder / _TOMBSTONES
    return np.frombuffer(path.read_bytes() if path.exists() else b"", _TOMBSTONE)


def _add_tombstones(home: Home, new: np.ndarray) -> None:
    tombstones = np.concatenate([_read_tombstones(home.impressions_dir), new])
    write_atomically(home.impressions_dir / _TOMBSTONES, np.unique(tombstones).tobytes())


def _apply(home: Home, tombstones: np.ndarray) -> None:
    for file in list_files(home, INCOMING) + list_files(home, KEPT):
        if len(rows := _erased_rows(read_lists(file.path), tombstones)):
            blank_rows(file.path, rows)
    if database_path(home).exists():
        with transaction(home) as database:
            remove_users(database, tombstones["user"])


def _erased_rows(lists: pa.Table, tombstones: np.ndarray) -> np.ndarray:
    """Lists served after the erasure belong to a new user of the same id."""
    users, times = lists["user"].to_numpy(), lists["time"].to_numpy()
    tombstones = np.sort(tombstones[tombstones["time"] >= times.min(initial=np.iinfo(np.int64).max)])
    rows = np.flatnonzero(np.isin(users, tombstones["user"]))
    latest = np.searchsorted(tombstones["user"], users[rows], side="right") - 1
    return rows[times[rows] <= tombstones["time"][latest]]
