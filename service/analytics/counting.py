"""Adds lists, and the events that they led to, to the totals and to the tallies of experiments."""

import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np
import orjson
import pyarrow as pa

from polyrec.core.impressions import user_tallies
from polyrec.core.impressions.files import Label, labels_of
from polyrec.core.schema.analytics import MAX_PLACEMENTS
from polyrec.service.analytics import totals
from polyrec.service.analytics.cells import NO_ITEMS, Cell, counts_of, latency_bins_of
from polyrec.service.analytics.totals import DAY, SAMPLE_SIZES, Addition

OTHER_PLACEMENTS = "(other)"


def with_few_placements(database: sqlite3.Connection, lists: pa.Table) -> pa.Table:
    """Callers name placements freely. One who puts a page's address there must not blow up the totals."""
    codes, labels = labels_of(lists)
    last = int(lists["time"].to_numpy().max()) // 1000
    today = totals.Range(DAY, "placement", last - last % DAY, last + 1)
    known = {orjson.loads(value)[0] for value in totals.read_values(database, today)}
    for label in labels:
        if len(known) < MAX_PLACEMENTS:
            known.add(label.placement)
    renamed = [label if label.placement in known else label._replace(placement=OTHER_PLACEMENTS) for label in labels]
    if renamed == labels:
        return lists
    column = pa.array([label.encode() for label in renamed]).dictionary_encode().take(codes)
    return lists.set_column(lists.schema.get_field_index("label"), "label", column)


def count_lists(database: sqlite3.Connection, lists: pa.Table) -> None:
    items = lists["items"].chunk(0)
    latency_bins = latency_bins_of(lists["seconds"].to_numpy())

    def addition(time: int, label: Label, rows: np.ndarray) -> Addition:
        counters = {"requests": len(rows), label.strategy: len(rows), "degraded": len(rows) * label.degraded}
        cell = Cell(SAMPLE_SIZES[DAY])
        cell.add(counts_of(latency_bins[rows], **counters), items.take(rows).values.to_numpy())
        return Addition(time, label, cell.counts, cell.sample())

    totals.add_to_totals(database, (addition(*group) for group in _groups(database, lists)))
    _tally(database, lists, {user_tallies.LISTS: np.ones(len(lists), bool)})


def count_clicks(database: sqlite3.Connection, lists: pa.Table, purchases: np.ndarray) -> None:
    """`lists` has the credited list of each event. The event counts at the time of that list."""
    firsts = _note_clicked(database, lists)

    def addition(time: int, label: Label, rows: np.ndarray) -> Addition:
        counts = counts_of(clicks=len(rows), clicked_lists=firsts[rows].sum(), purchases=purchases[rows].sum())
        return Addition(time, label, counts, NO_ITEMS)

    totals.add_to_totals(database, (addition(*group) for group in _groups(database, lists)))
    every = np.ones(len(lists), bool)
    columns = {user_tallies.CLICKS: every, user_tallies.CLICKED_LISTS: firsts, user_tallies.PURCHASES: purchases}
    _tally(database, lists, columns)


def _note_clicked(database: sqlite3.Connection, lists: pa.Table) -> np.ndarray:
    """Marks the rows that are their list's first click. One statement, because each must win back the interpreter."""
    requests = lists["request"].to_numpy().view(np.int64)
    _, rows = np.unique(requests, return_index=True)
    keys = orjson.dumps(np.column_stack([lists["time"].to_numpy(), requests])[rows].tolist()).decode()
    given = "SELECT json_extract(value, '$[0]') AS time, json_extract(value, '$[1]') AS request, key FROM json_each(?)"
    (new,) = database.execute(
        f"SELECT json_group_array(key) FROM ({given}) LEFT JOIN clicked_lists known USING (time, request) "
        "WHERE known.time IS NULL",
        (keys,),
    ).fetchone()
    database.execute(f"INSERT OR IGNORE INTO clicked_lists SELECT time, request FROM ({given})", (keys,))
    firsts = np.zeros(len(lists), bool)
    firsts[rows[orjson.loads(new)]] = True
    return firsts


def _groups(database: sqlite3.Connection, lists: pa.Table) -> Iterator[tuple[int, Label, np.ndarray]]:
    """The rows that share a label and the finest step of time that is kept."""
    codes, labels = labels_of(lists)
    seconds = lists["time"].to_numpy() // 1000
    unit = totals.finest_unit(database, int(seconds.max()))
    for rows in _rows_by_key(seconds // unit * len(labels) + codes):
        yield int(seconds[rows[0]]), labels[codes[rows[0]]], rows


def _rows_by_key(keys: np.ndarray) -> Sequence[np.ndarray]:
    order = np.argsort(keys)
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def _tally(database: sqlite3.Connection, lists: pa.Table, columns: dict[int, np.ndarray]) -> None:
    codes, labels = labels_of(lists)
    for arm in {label.arm for label in labels if label.arm}:
        rows = np.flatnonzero(np.array([label.arm == arm for label in labels])[codes])
        tallies = np.zeros((len(rows), user_tallies.COLUMNS), np.uint64)
        for column, values in {user_tallies.USER: lists["user"].to_numpy(), **columns}.items():
            tallies[:, column] = values[rows]
        user_tallies.add_tallies(database, arm, tallies)
