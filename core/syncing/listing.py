"""Decides whether the shop keeps a catalogue. Items known only from events are listed until it does.

A few records beside many items with events are additions to an events-only shop. Once the records come near the items
in number, however they arrived, an id without a record is a retired item or junk.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from polyrec.core.log.manifest import LogManifest
from polyrec.core.log.reading import count
from polyrec.core.log.rows import DESCRIBED

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_LEAST_SHARE = 0.25  # of the items with recent events
_RECENT_MS = 30 * 86_400_000


def find_active_items(connection: DuckDBPyConnection, events: str = "(FROM log_rows WHERE kind = 'event')") -> None:
    """The table `active_items`: those with events near the newest one, or with events that have no time."""
    ((newest_ms,),) = connection.execute(f"SELECT coalesce(max(timestamp_ms), 0) FROM {events}").fetchall()
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE active_items AS
        SELECT item_id, bool_and(live) AS only_live FROM {events}
        WHERE timestamp_ms > {newest_ms - _RECENT_MS} OR timestamp_ms IS NULL GROUP BY item_id""")


def with_listing_decided(connection: DuckDBPyConnection, manifest: LogManifest, items: str = "log_rows") -> LogManifest:
    """From `active_items`. Neither live events, which anybody may send, nor sold-out items unmake a catalogue."""
    if manifest.has_full_feed:
        return manifest
    own = f"kind = 'item' AND type IS DISTINCT FROM '{DESCRIBED}'"
    if not manifest.has_catalogue:
        own += """ AND (body ->> 'available') IS DISTINCT FROM 'false'
                   AND (try_cast(body ->> 'stock' AS DOUBLE) <= 0) IS NOT true"""
    active = count(connection, "active_items WHERE NOT only_live" if manifest.has_catalogue else "active_items")
    records = count(connection, f"(SELECT DISTINCT item_id FROM {items} WHERE {own})")
    lacking = max(math.ceil(_LEAST_SHARE * active), 1) - records
    return replace(manifest, has_catalogue=lacking <= 0, records_lacking=max(lacking, 0))
