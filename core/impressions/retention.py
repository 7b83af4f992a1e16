"""Erases users from the impressions, for good.

An erased user's lists become anonymous, so traffic totals stay as they are, and the user leaves every running
experiment.
"""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home
from polyrec.core.impressions.database import database_path, transaction
from polyrec.core.impressions.experiment_users import remove_users
from polyrec.core.impressions.files import INCOMING, KEPT, LOCK, blank_rows, list_files, read_lists, with_column
from polyrec.core.impressions.keys import user_keys
from polyrec.core.impressions.migration import locked, migrate, migrate_files
from polyrec.core.impressions.tombstones import TOMBSTONE, TOMBSTONES, add_tombstones, erased_rows, read_tombstones

__all__ = ["LOCK", "erase_users", "restore_impressions", "without_erased"]

_MARGIN_MS = 1000  # for requests in flight, and for other machines' clocks


def erase_users(home: Home, user_ids: Sequence[str]) -> bool:
    """Whether any of them had a list."""
    new = np.empty(len(user_ids), TOMBSTONE)
    try:
        with locked(home):
            new["user"] = user_keys(home, user_ids)
            new["time"] = time.time() * 1000 + _MARGIN_MS
            add_tombstones(home.impressions_dir, new)
            return _apply(home, new)
    except OSError as error:
        raise StoreUnavailableError(
            f"The user's impressions could not be erased ({error.strerror}). Check the home's disk, then erase again."
        ) from error


def restore_impressions(home: Home, unpacked: Path) -> None:
    """Moves a backup's impressions folder in, in place of the home's. Users erased in either stay erased."""
    folder = home.impressions_dir
    with home.lock(LOCK):
        migrate_files(home)  # for its tombstones; its database may be what is damaged
        add_tombstones(folder, read_tombstones(unpacked))
        for path in folder.rglob("*"):
            if path.is_file() and path != folder / TOMBSTONES:
                path.unlink(missing_ok=True)
        for path in list(unpacked.rglob("*")):
            if path.is_file() and path != unpacked / TOMBSTONES:
                target = folder / path.relative_to(unpacked)
                target.parent.mkdir(exist_ok=True)
                shutil.move(path, target)
        migrate(home)
        _apply(home, read_tombstones(folder))


def without_erased(home: Home, lists: pa.Table) -> pa.Table:
    """For lists that were on their way while a user was erased."""
    rows = _erased_lists(lists, read_tombstones(home.impressions_dir))
    for name in ("user", "request") if len(rows) else ():
        column = lists[name].to_numpy().copy()
        column[rows] = 0
        lists = with_column(lists, name, column)
    return lists


def _apply(home: Home, tombstones: np.ndarray) -> bool:
    found = False
    for file in list_files(home, INCOMING) + list_files(home, KEPT):
        if len(rows := _erased_lists(read_lists(file.path), tombstones)):
            blank_rows(file.path, rows)
            found = True
    if database_path(home).exists():
        with transaction(home) as database:
            remove_users(database, tombstones["user"])
    return found


def _erased_lists(lists: pa.Table, tombstones: np.ndarray) -> np.ndarray:
    return erased_rows(tombstones, lists["user"].to_numpy(), lists["time"].to_numpy())
