"""Counts what each variant of an experiment (an arm) was served, until its results are final."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from polyrec.core.impressions.experiment_users import TALLIES
from polyrec.core.impressions.files import arms_of, labels_of

# What may keep a variant from meaning what it says. Each is counted in lists, for each of its values.
MODEL, OVERRIDDEN, EMPTY = "model", "overridden", "empty"


def is_final(database: sqlite3.Connection, arm: str) -> bool:
    return bool(database.execute("SELECT 1 FROM final_moments WHERE arm = ?", (arm,)).fetchone())


def tally(database: sqlite3.Connection, served: pa.Table, /, **counts: np.ndarray | int) -> None:
    """Adds the counts to the user of each list."""
    for arm, rows in _open_arms(database, served):
        tallies = TALLIES.rows(served["user"].to_numpy(), entered=served["time"].to_numpy(), **counts)
        TALLIES.add(database, arm, tallies[rows])


def count_traits(database: sqlite3.Connection, lists: pa.Table) -> None:
    codes, labels = labels_of(lists)
    empty = np.diff(lists["items"].chunk(0).offsets.to_numpy()) == 0
    for arm, rows in _open_arms(database, lists):
        traits: Counter[tuple[str, str]] = Counter()
        counts = (np.bincount(codes[chosen], minlength=len(labels)).tolist() for chosen in (rows, rows[empty[rows]]))
        for label, served, served_empty in zip(labels, *counts, strict=True):
            if not label.holdout:
                traits.update({(MODEL, label.model_version): served, (EMPTY, ""): served_empty})
                traits.update({(OVERRIDDEN, field): served for field in label.overridden})
        database.executemany(
            "INSERT INTO arm_lists VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET lists = lists + excluded.lists",
            [(arm, *trait, count) for trait, count in traits.items() if count],
        )


def read_traits(database: sqlite3.Connection, arm: str) -> dict[str, dict[str, int]]:
    traits: dict[str, dict[str, int]] = defaultdict(dict)
    for trait, value, lists in database.execute("SELECT trait, value, lists FROM arm_lists WHERE arm = ?", (arm,)):
        traits[trait][value] = lists
    return traits


def _open_arms(database: sqlite3.Connection, lists: pa.Table) -> Iterator[tuple[str, np.ndarray]]:
    return ((arm, rows) for arm, rows in arms_of(lists) if not is_final(database, arm))
