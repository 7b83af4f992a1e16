"""Adds lists, and the events that they led to, to the totals, the new items' figures and the experiments' tallies."""

import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np
import orjson
import pyarrow as pa

from polyrec.core.impressions.files import Label, labels_of, with_column
from polyrec.core.impressions.keys import KeySet
from polyrec.core.impressions.new_items import NEW_ITEMS
from polyrec.core.schema.analytics import MAX_PLACEMENTS
from polyrec.service.analytics import arms, totals
from polyrec.service.analytics.cells import NO_ITEMS, Cell, counts_of, latency_bins_of
from polyrec.service.analytics.logged_events import LoggedEvents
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
    return with_column(lists, "label", pa.array([label.encode() for label in renamed]).dictionary_encode().take(codes))


def count_lists(database: sqlite3.Connection, lists: pa.Table, new_items: KeySet) -> None:
    items = lists["items"].chunk(0)
    latency_bins = latency_bins_of(lists["seconds"].to_numpy())
    shown = items.flatten().to_numpy()
    new_places = new_items.rows_in(shown)
    new_per_list = np.diff(np.searchsorted(new_places, items.offsets.to_numpy() - items.offsets[0].as_py()))

    def addition(time: int, label: Label, rows: np.ndarray) -> Addition:
        keys = items.take(rows).values.to_numpy()
        counters = {"requests": len(rows), label.strategy: len(rows), "degraded": len(rows) * label.degraded}
        counters |= {"items_shown": len(keys), "new_items_shown": new_per_list[rows].sum()}
        cell = Cell(SAMPLE_SIZES[DAY])
        cell.add(counts_of(latency_bins[rows], **counters), keys)
        return Addition(time, label, cell.counts, cell.sample())

    totals.add_to_totals(database, (addition(*group) for group in _groups(database, lists)))
    new_keys, showings = np.unique(shown[new_places], return_counts=True)
    NEW_ITEMS.add(database, "", NEW_ITEMS.rows(new_keys, shown=showings))
    arms.tally(database, lists, lists=1)
    arms.count_traits(database, lists)


def count_clicks(database: sqlite3.Connection, lists: pa.Table, events: LoggedEvents, new_items: KeySet) -> None:
    """`lists` has the credited list of each event. The event counts at the time of that list."""
    codes, labels = labels_of(lists)
    firsts = _note_clicked(database, lists)
    new = new_items.has(events.items) & ~np.array([label.holdout for label in labels])[codes]
    counters = {
        "clicked_lists": firsts,
        "purchases": events.purchases,
        "revenue": events.revenue,
        "new_item_clicks": new,
        "new_item_purchases": new & events.purchases,
    }

    def addition(time: int, label: Label, rows: np.ndarray) -> Addition:
        sums = {name: values[rows].sum() for name, values in counters.items()}
        return Addition(time, label, counts_of(clicks=len(rows), **sums), NO_ITEMS)

    totals.add_to_totals(database, (addition(*group) for group in _groups(database, lists)))
    NEW_ITEMS.add(database, "", NEW_ITEMS.rows(events.items, clicks=1, purchases=events.purchases)[new])
    arms.tally(database, lists, clicks=1, clicked_lists=firsts, credited_purchases=events.purchases)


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
    """The rows that share a label and the finest step of time that is kept. A hold-out's are no lists."""
    codes, labels = labels_of(lists)
    seconds = lists["time"].to_numpy() // 1000
    unit = totals.finest_unit(database, int(seconds.max()))
    for rows in _rows_by_key(seconds // unit * len(labels) + codes):
        if not (label := labels[codes[rows[0]]]).holdout:
            yield int(seconds[rows[0]]), label, rows


def _rows_by_key(keys: np.ndarray) -> Sequence[np.ndarray]:
    order = np.argsort(keys)
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
