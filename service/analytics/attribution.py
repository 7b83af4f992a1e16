"""Finds the list that led to an event: the one that its request_id names, else the user's last one with that item."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from polyrec.core.impressions.files import ListFile, joined, read_lists
from polyrec.core.impressions.keys import KeySet
from polyrec.service.analytics.logged_events import LoggedEvents

_TIME_BITS = 43


# Takes a file's lists, the rows that may match, and events. Gives each event's row, or -1.
Matcher = Callable[[pa.Table, np.ndarray, LoggedEvents], np.ndarray]


def attribute(events: LoggedEvents, files: Sequence[ListFile], window_ms: int) -> tuple[pa.Table, LoggedEvents] | None:
    """The events that have a list, each beside that list."""
    waiting = np.ones(len(events.times), bool)
    credited: list[pa.Table] = []
    matched: list[np.ndarray] = []

    def search(files: Sequence[ListFile], column: str, keys: np.ndarray, match: Matcher) -> None:
        wanted = KeySet(keys[waiting])
        for file in sorted(files, key=lambda file: file.last, reverse=True):
            open_rows = np.flatnonzero(waiting & (keys != 0))
            if not len(open_rows):
                return
            lists = read_lists(file.path)
            candidates = wanted.rows_in(lists[column].to_numpy())
            rows = match(lists, candidates, events.take(open_rows)) if len(candidates) else candidates
            if len(found := np.flatnonzero(rows >= 0)):
                waiting[open_rows[found]] = False
                credited.append(lists.select(["time", "user", "request", "label"]).take(rows[found]))
                matched.append(open_rows[found])

    search(files, "request", events.requests, _by_request)
    earliest, latest = events.times.min() - window_ms, events.times.max()
    in_window = [file for file in files if file.last >= earliest and file.first <= latest]
    search(in_window, "user", events.users, partial(_by_user_and_item, window_ms=window_ms))
    return (joined(credited), events.take(np.concatenate(matched))) if credited else None


def _by_request(lists: pa.Table, candidates: np.ndarray, events: LoggedEvents) -> np.ndarray:
    requests = lists["request"].to_numpy()
    candidates = candidates[np.argsort(requests[candidates])]
    rows = candidates[np.searchsorted(requests[candidates], events.requests, side="right") - 1]
    return np.where(requests[rows] == events.requests, rows, -1)


def _by_user_and_item(lists: pa.Table, candidates: np.ndarray, events: LoggedEvents, window_ms: int) -> np.ndarray:
    items = lists["items"].chunk(0).take(candidates)
    rows = np.repeat(candidates, np.diff(items.offsets.to_numpy()))
    shown = lists["user"].to_numpy()[rows] ^ items.values.to_numpy()
    wanted = events.users ^ events.items
    hits = KeySet(wanted).rows_in(shown)
    if not len(hits):
        return np.full(len(wanted), -1)
    rows, shown = rows[hits], shown[hits]
    times = lists["time"].to_numpy()[rows]

    # With the pair's rank above the time, one search finds the pair's last showing before each event.
    pairs = np.unique(wanted)
    showings = np.searchsorted(pairs, shown) << _TIME_BITS | times
    order = np.argsort(showings)
    moments = np.searchsorted(pairs, wanted) << _TIME_BITS | events.times
    last = order[np.searchsorted(showings[order], moments, side="right") - 1]
    age = events.times - times[last]
    return np.where((shown[last] == wanted) & (age >= 0) & (age <= window_ms), rows[last], -1)
