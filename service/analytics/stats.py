"""Time series of the totals, as flat rows."""

import csv
import io
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import numpy as np
import orjson

from polyrec.core.schema.analytics import Dimension, StatsRow
from polyrec.core.spreadsheet import as_text_cell
from polyrec.service.analytics import totals
from polyrec.service.analytics.cells import COUNTERS, WIDTH, Cell, latency_percentiles_ms
from polyrec.service.analytics.totals import DAY, FIELDS, HOUR, MINUTE, SAMPLE_SIZES, UNITS, Range
from polyrec.service.http.errors import RequestError

WEEK = 7 * DAY
MAX_ROWS = 20_000
MAX_CELLS = 15_000
DEFAULT_POINTS = 100
DEFAULT_STEPS = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, WEEK)
PERCENTILES = {"latency_p50_ms": 0.5, "latency_p95_ms": 0.95, "latency_p99_ms": 0.99}

_FIRST_MONDAY = 4 * DAY
_LABELS = {field for fields in FIELDS.values() for field in fields}

Row = dict[str, Any]


def read_stats(
    database: sqlite3.Connection, start: float, end: float, step: int | None, by: Dimension | None, listed_items: int
) -> dict[str, Any]:
    """A StatsReply, as plain values: models for thousands of rows would hold up the lists."""
    span, step = _plan(database, by or "", start, end, step or _default_step(end - start))
    values = totals.read_values(database, span) if by else [b"[]"]
    times = range(span.start, span.end, step)
    if len(times) * len(values) > MAX_ROWS:
        message = f"That would be more than {MAX_ROWS:,} rows. Give a longer step, or a shorter range of time."
        raise RequestError(422, message, "step")

    overall = {value: Cell(SAMPLE_SIZES[span.unit]) for value in values}
    figures: dict[tuple[int, bytes], Row] = {}
    for number, stored in groupby(totals.read_cells(database, span), lambda cell: (cell[0] - span.start) // step):
        cells: dict[bytes, Cell] = defaultdict(lambda: Cell(SAMPLE_SIZES[span.unit]))
        for _, value, counts, items in stored:
            cells[value].add_stored(counts, items)
        for (value, cell), row in zip(cells.items(), _figures(list(cells.values()), listed_items), strict=True):
            figures[times[number], value] = row
            overall[value].add(cell.counts, cell.sample())

    (nothing,) = _figures([Cell(1)], listed_items)
    labels = {value: dict(zip(FIELDS[span.dimension], orjson.loads(value), strict=True)) for value in values}
    stamps = {time: _iso(time) for time in times}
    whole = zip(values, _figures(list(overall.values()), listed_items), strict=True)
    return {
        "from": _iso(span.start),
        "to": _iso(span.end),
        "step_seconds": step,
        "by": by,
        "rows": [
            {"time": stamps[time], **labels[value], **figures.get((time, value), nothing)}
            for time in times
            for value in values
        ],
        "totals": [{"time": stamps[span.start], **labels[value], **row} for value, row in whole],
    }


def as_csv(rows: Iterable[Row], by: Dimension | None) -> str:
    columns = [name for name in StatsRow.model_fields if name not in _LABELS or name in FIELDS[by or ""]]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows:
        writer.writerow(as_text_cell(row[name]) if isinstance(row[name], str) else row[name] for name in columns)
    return text.getvalue()


def _default_step(seconds: float) -> int:
    needed = seconds / DEFAULT_POINTS
    return next((step for step in DEFAULT_STEPS if step >= needed), math.ceil(needed / WEEK) * WEEK)


def _plan(database: sqlite3.Connection, dimension: str, start: float, end: float, wanted: int) -> tuple[Range, int]:
    """The shortest step, from the one wanted up, whose cells are all kept and few enough to add up at once."""
    for finest in UNITS:
        step = math.ceil(wanted / finest) * finest
        unit = max(unit for unit in UNITS if step % unit == 0)
        first = math.floor((start - _FIRST_MONDAY) / step) * step + _FIRST_MONDAY
        span = Range(unit, dimension, first, first + max(math.ceil((end - first) / step), 1) * step)
        if first >= totals.kept_from(database, unit) and totals.count_cells(database, span) <= MAX_CELLS:
            break
    return span, step


def _figures(cells: Sequence[Cell], listed_items: int) -> list[Row]:
    counts = np.array([cell.counts for cell in cells]).reshape(-1, WIDTH)
    latencies = latency_percentiles_ms(counts, tuple(PERCENTILES.values())).tolist()
    rows, whole_numbers = [], counts[:, : len(COUNTERS)].astype(np.int64).tolist()
    for cell, counters, percentiles in zip(cells, whole_numbers, latencies, strict=True):
        row = dict(zip(COUNTERS, counters, strict=True))
        row["revenue"] = round(cell.counts.item(COUNTERS.index("revenue")), 4)
        requests, distinct = row["requests"], cell.distinct_items()
        row["click_through"] = round(row["clicked_lists"] / requests, 6) if requests else None
        row |= dict(zip(PERCENTILES, percentiles, strict=True)) if requests else dict.fromkeys(PERCENTILES)
        row["distinct_items"] = distinct
        row["coverage"] = round(min(distinct / listed_items, 1.0), 6) if listed_items else None
        rows.append(row)
    return rows


def _iso(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
