"""Brings a home of format 1 up to date, while its store goes on answering. If interrupted, it starts again."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from polyrec.core.home import Home
from polyrec.core.log.folding import with_patches_folded
from polyrec.core.log.manifest import LogManifest, Segment
from polyrec.core.log.reading import attach
from polyrec.core.store import Store
from polyrec.core.syncing.filling import fill_events, fill_items
from polyrec.core.syncing.listing import find_active_items, with_listing_decided
from polyrec.core.user_ids import canonical_user_id_sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MERGES_AT_ONCE = 200

# The ids in the attached log that are e-mail addresses with capitals, each with its canonical form.
SPELLINGS_SQL = f"""
    SELECT source, {canonical_user_id_sql("source")} AS target
    FROM (SELECT user_id AS source FROM log_rows WHERE contains(user_id, '@')
          UNION SELECT body ->> '$' FROM log_rows WHERE kind = 'merge')
    WHERE source <> target"""


def upgraded(connection: DuckDBPyConnection, home: Home, store: Store, manifest: LogManifest) -> LogManifest:
    """For a store that is level with the log. It leaves merges in the outbox."""
    home.write_marker()
    (home.path / "trends.npy").unlink(missing_ok=True)
    manifest = replace(manifest, segments=tuple(_measured(home.log_dir, segment) for segment in manifest.segments))
    manifest = with_patches_folded(home.log_dir, replace(manifest, format_1_until=manifest.last))
    attach(connection, home.log_dir, manifest)
    fill_items(connection, store)
    # Format 1 took events that share an identity for one, and knew no other names for our types.
    fill_events(
        connection,
        store,
        """(FROM log_events WHERE position IN (
            SELECT position FROM log_changes WHERE type <> stored_type
            UNION ALL SELECT position FROM log_rows
            WHERE identity IN (SELECT identity FROM log_rows WHERE live GROUP BY identity HAVING count(*) > 1)))""",
    )
    # A merge, unlike a new id in each row, also lets an erasure find what is filed under the old spelling.
    connection.execute(SPELLINGS_SQL)
    while pairs := connection.fetchmany(_MERGES_AT_ONCE):
        store.merge_all(dict(pairs))
    find_active_items(connection)
    return with_listing_decided(connection, manifest)


def _measured(log_dir: Path, segment: Segment) -> Segment:
    file = pq.read_metadata(log_dir / segment.name)
    groups = [file.row_group(number) for number in range(file.num_row_groups)]
    position, kind = map(file.schema.names.index, ("position", "kind"))
    return replace(
        segment,
        first=min(group.column(position).statistics.min for group in groups),
        size=sum(group.total_byte_size for group in groups),
        patch_size=sum(group.total_byte_size for group in groups if group.column(kind).statistics.max != "event"),
    )
