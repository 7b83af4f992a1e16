"""Reads events and merges from the log, which holds every machine's exactly once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polyrec.core.event_names import DISLIKE, PURCHASE
from polyrec.core.home import Home
from polyrec.core.impressions.experiment_users import MERGES
from polyrec.core.impressions.keys import fingerprints, user_keys
from polyrec.core.log import last_position, open_log

MAX_ROWS = 100_000

_EVENTS = """
SELECT position, user_id, request_id, (md5_number_lower(item_id) & 4294967295)::UINTEGER AS item,
       greatest(timestamp_ms, 0) AS time, coalesce(type, '') AS type, coalesce(value, 0) AS value
FROM events WHERE timestamp_ms >= $since OR request_id IS NOT NULL
ORDER BY position LIMIT $limit
"""
_MERGES = "SELECT user_id, body ->> '$' AS target, position FROM log_changes WHERE kind = 'merge' AND position <= $end"


class LoggedEvents(NamedTuple):
    positions: np.ndarray
    users: np.ndarray  # keys, 0 if missing
    requests: np.ndarray
    items: np.ndarray  # uint32, as in a list
    times: np.ndarray  # milliseconds
    clicks: np.ndarray  # whether it speaks for the item, unlike a dislike or a refund
    purchases: np.ndarray  # bool
    revenue: np.ndarray  # a purchase's value, else 0

    def take(self, rows: np.ndarray) -> "LoggedEvents":
        return LoggedEvents(*(column[rows] for column in self))


class LogSlice(NamedTuple):
    events: LoggedEvents
    merges: np.ndarray  # rows of MERGES
    end: int  # the position to go on from
    has_more: bool


def read_slice(home: Home, after: int, since_ms: int, event_weights: Mapping[str, float]) -> LogSlice:
    """Up to MAX_ROWS events past a position in the log, and the merges among them."""
    since = since_ms - 60_000  # a worker may not have written a slightly older list yet
    end = last_position(home)
    with open_log(home, after) as connection:
        rows: pa.Table = connection.sql(_EVENTS, params={"since": since, "limit": MAX_ROWS}).to_arrow_table()
        has_more = len(rows) == MAX_ROWS
        end = int(rows["position"].to_numpy().max(initial=after if has_more else end))
        merges: pa.Table = connection.sql(_MERGES, params={"end": end}).to_arrow_table()
    sources, targets = (user_keys(home, merges[name].to_pylist()) for name in ("user_id", "target"))
    merged = MERGES.rows(sources, target=targets, position=merges["position"].to_numpy())
    return LogSlice(_events(home, rows, event_weights), merged, end, has_more)


def _events(home: Home, rows: pa.Table, event_weights: Mapping[str, float]) -> LoggedEvents:
    names = rows["type"].combine_chunks().dictionary_encode()
    types, codes = names.dictionary.to_pylist(), names.indices.to_numpy()
    purchases = np.array([type == PURCHASE for type in types], bool)[codes]
    positive = np.array([type != DISLIKE and event_weights.get(type, 1) > 0 for type in types], bool)[codes]
    times = rows["time"].to_numpy()
    return LoggedEvents(
        positions=rows["position"].to_numpy(),
        users=user_keys(home, rows["user_id"].to_pylist()),
        requests=fingerprints(rows["request_id"].to_pylist()),
        items=rows["item"].to_numpy(),
        # A time in whole seconds may mean any moment of that second, also one after a list served in it.
        times=np.where(times % 1000, times, times + 999),
        clicks=positive | purchases,
        purchases=purchases,
        revenue=rows["value"].to_numpy() * purchases,
    )
