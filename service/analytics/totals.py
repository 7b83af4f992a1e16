"""Cells by the minute, the hour and the day, for all lists and for each value of each dimension.

They are added up as lists arrive, so a query costs the same however many lists it covers.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.impressions.database import read_mark, write_mark
from polyrec.core.impressions.files import Label
from polyrec.service.analytics.cells import Cell

MINUTE, HOUR, DAY = 60, 3600, 86_400
UNITS = (MINUTE, HOUR, DAY)
SAMPLE_SIZES = {MINUTE: 1024, HOUR: 4096, DAY: 4096}

# The fields of a Label that make up each dimension. The dimension "" covers all lists.
FIELDS: dict[str, tuple[str, ...]] = {
    "": (),
    "placement": ("placement",),
    "strategy": ("strategy",),
    "model_version": ("model_version",),
    "variant": ("experiment", "variant"),
}

_RANGE = "FROM totals WHERE unit = ? AND dimension = ? AND start >= ? AND start < ?"


class Addition(NamedTuple):
    time: int  # seconds
    label: Label
    counts: np.ndarray
    items: np.ndarray


class Range(NamedTuple):
    unit: int
    dimension: str
    start: int
    end: int


def add_to_totals(database: sqlite3.Connection, additions: Iterable[Addition]) -> None:
    floors = {unit: kept_from(database, unit) for unit in UNITS}
    parts = defaultdict(list)
    for addition in additions:
        for dimension, fields in FIELDS.items():
            value = orjson.dumps([getattr(addition.label, field) for field in fields])
            for unit, floor in floors.items():
                if addition.time >= floor:
                    parts[unit, dimension, addition.time - addition.time % unit, value].append(addition)
    for key, new in parts.items():
        cell = Cell(SAMPLE_SIZES[key[0]])
        stored = "SELECT counts, items FROM totals WHERE unit = ? AND dimension = ? AND start = ? AND value = ?"
        for counts, items in database.execute(stored, key).fetchall():
            cell.add_stored(counts, items)
        for addition in new:
            cell.add(addition.counts, addition.items)
        row = (*key, cell.counts.tobytes(), cell.sample().tobytes())
        database.execute("INSERT OR REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?)", row)


def read_cells(database: sqlite3.Connection, span: Range) -> Iterator[tuple[int, bytes, bytes, bytes]]:
    """The start, value, counts and items of each stored cell, oldest first."""
    return database.execute(f"SELECT start, value, counts, items {_RANGE} ORDER BY start", span)


def count_cells(database: sqlite3.Connection, span: Range) -> int:
    return database.execute(f"SELECT count(*) {_RANGE}", span).fetchone()[0]


def read_values(database: sqlite3.Connection, span: Range) -> list[bytes]:
    """Each is a JSON array of the dimension's fields."""
    return [value for (value,) in database.execute(f"SELECT DISTINCT value {_RANGE} ORDER BY value", span)]


def kept_from(database: sqlite3.Connection, unit: int) -> int:
    """Cells of this unit are complete from this time on."""
    return read_mark(database, f"kept_from {unit}")


def finest_unit(database: sqlite3.Connection, time: int) -> int:
    """The finest unit of which anything up to this time is kept."""
    return next(unit for unit in UNITS if kept_from(database, unit) <= time)


def oldest_start(database: sqlite3.Connection, unit: int) -> int | None:
    return database.execute("SELECT min(start) FROM totals WHERE unit = ? AND dimension = ''", (unit,)).fetchone()[0]


def drop_before(database: sqlite3.Connection, unit: int, time: int) -> None:
    if time > kept_from(database, unit):
        write_mark(database, f"kept_from {unit}", time)
        database.execute("DELETE FROM totals WHERE unit = ? AND start < ?", (unit, time))
