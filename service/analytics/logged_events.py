"""Reads the events that may be clicks from the log, which holds every machine's events exactly once."""

import numpy as np
import pyarrow as pa

from polyrec.core.home import Home
from polyrec.core.impressions.files import fingerprints
from polyrec.core.log import last_position, open_log
from polyrec.core.settings import DISLIKE
from polyrec.service.analytics.attribution import Events

MAX_EVENTS = 100_000
PURCHASE = "purchase"

_QUERY = """
SELECT position, user_id, request_id, (md5_number_lower(item_id) & 4294967295)::UINTEGER AS item,
       greatest(timestamp_ms, 0) AS time, type IS NOT DISTINCT FROM $purchase AS purchase
FROM events
WHERE (timestamp_ms >= $since OR request_id IS NOT NULL) AND type IS DISTINCT FROM $dislike
ORDER BY position LIMIT $limit
"""


def read_events(home: Home, after: int, since_ms: int) -> tuple[Events, int]:
    """Up to MAX_EVENTS events past a position in the log, and the position to go on from."""
    since = since_ms - 60_000  # a worker may not have written a slightly older list yet
    parameters = {"since": since, "limit": MAX_EVENTS, "purchase": PURCHASE, "dislike": DISLIKE}
    end = last_position(home)
    with open_log(home, after) as connection:
        rows: pa.Table = connection.sql(_QUERY, params=parameters).to_arrow_table()
    times = rows["time"].to_numpy()
    events = Events(
        users=fingerprints(rows["user_id"].to_pylist()),
        requests=fingerprints(rows["request_id"].to_pylist()),
        items=rows["item"].to_numpy(),
        # A time in whole seconds may mean any moment of that second, also one after a list served in it.
        times=np.where(times % 1000, times, times + 999),
        purchases=rows["purchase"].to_numpy(),
    )
    return events, int(rows["position"].to_numpy().max(initial=after if len(rows) == MAX_EVENTS else end))
