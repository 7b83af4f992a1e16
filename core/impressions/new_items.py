"""How often each item that joined the catalogue after its first load was shown, and what that led to."""

import sqlite3
from contextlib import suppress

import numpy as np

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home
from polyrec.core.impressions.database import database_path, transaction
from polyrec.core.impressions.runs import RunTable, looked_up

FIGURES = ("shown", "clicks", "purchases")

# The `key` is the low half of key_of(item_id), as in a list.
NEW_ITEMS = RunTable(
    "new items",
    np.dtype([("key", "<u4"), *((name, "<i8") for name in FIGURES)]),
    shards=1,
    folds=dict.fromkeys(FIGURES, np.add),
)


def read_figures(database: sqlite3.Connection, item_keys: np.ndarray) -> np.ndarray:
    """A row with the FIGURES of each key_of(item_id)."""
    keys, places = np.unique(item_keys.astype(np.uint32), return_inverse=True)  # in order, they are found far sooner
    return looked_up(NEW_ITEMS.read(database, ""), keys).take(places)


def times_shown(home: Home, item_keys: np.ndarray) -> np.ndarray:
    """In how many lists each of these new items has been, on all workers, up to a few seconds ago. 0 if unknown."""
    if database_path(home).exists():
        with suppress(StoreUnavailableError), transaction(home) as database:
            return read_figures(database, item_keys)["shown"]
    return np.zeros(len(item_keys), np.int64)
