"""Adds staged tables to the log, less whatever the log already holds or has erased."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from polyrec.core.home import LOG_LOCK, Home
from polyrec.core.log.folding import BATCH_ROWS
from polyrec.core.log.manifest import LogManifest, Segment, commit, pinned, read_manifest, sweep
from polyrec.core.log.reading import attach, count
from polyrec.core.log.rows import DESCRIBED
from polyrec.core.log.tombstones import Tombstones, find_erased, read_tombstones
from polyrec.core.log.writing import GROUP_ROWS, SEGMENT_ROWS, SegmentWriter, numbered
from polyrec.core.records import FROM_EVENTS
from polyrec.core.store import Store
from polyrec.core.syncing.listing import find_active_items, with_listing_decided
from polyrec.core.syncing.new_events import find_new_events
from polyrec.core.syncing.new_patches import find_absent_items, find_new_patches
from polyrec.core.syncing.sync import catch_up, fold_if_due, sync_locked
from polyrec.core.user_ids import canonical_user_id_sql

_MOST_WRITERS = 8

# Whatever the importer leaves out is empty or null.
_STAGED = {
    "staged_events": "user_id VARCHAR, item_id VARCHAR, timestamp_ms BIGINT, type VARCHAR, identity UBIGINT, "
    "context VARCHAR, position BIGINT, value DOUBLE, order_id VARCHAR, has_event_id BOOLEAN",
    "staged_items": "item_id VARCHAR, record VARCHAR, position BIGINT",
    "staged_users": "user_id VARCHAR, attributes VARCHAR",
    "staged_spellings": "user_id VARCHAR",  # as written, where that is not the canonical form
}


@dataclass(frozen=True)
class ImportCounts:
    events_added: int
    events_repeated: int
    events_erased: int
    items_changed: int
    items_unchanged: int
    items_withdrawn: int
    items_described: int  # by a table of events
    users_changed: int
    items_only_in_events: int  # of the import's events
    # The home as the import leaves it:
    catalogue_items: int  # with a record of their own
    items_in_events: int  # of the log's last 30 days
    items_joined: int  # both
    event_items_listed: bool  # whether items known only from events are listed


def commit_import(
    home: Home | None, store: Store | None, connection: DuckDBPyConnection, *, full: bool, force: bool, dry_run: bool
) -> ImportCounts:
    """Imports whichever of the staged tables `connection` holds. Without a home, it only counts."""
    if home is None or store is None or dry_run:
        with pinned(home) if home else nullcontext(LogManifest()) as manifest:
            return _compare(connection, home, manifest, full, force)[0]
    with home.lock(LOG_LOCK):
        try:
            sync_locked(home, store)
            before = read_manifest(home.log_dir)
            counts, manifest = _compare(connection, home, before, full, force)
            manifest = manifest.changed(_write_events(connection, home, manifest.last, counts.events_added))
            manifest = manifest.changed(_write_patches(connection, home, manifest.last))
            if not before.patch_size:
                manifest = replace(manifest, folded_size=manifest.patch_size)
            if manifest != before:
                commit(home, manifest)
            catch_up(home, store, connection)
            fold_if_due(home, store)
        finally:
            sweep(home)
    return counts


def _compare(
    connection: DuckDBPyConnection, home: Home | None, manifest: LogManifest, full: bool, force: bool
) -> tuple[ImportCounts, LogManifest]:
    """Leaves what is to be added in `new_events` and `new_patches`, and decides which items will be listed."""
    _complete_staged_tables(connection)
    attach(connection, home.log_dir if home else Path(), manifest)
    _leave_out_erased(connection, read_tombstones(home.log_dir) if home else {})
    find_new_events(connection, manifest)
    absent = find_absent_items(connection, manifest, force) if full else []
    find_new_patches(connection, manifest, absent)
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE catalogue_ids AS
        SELECT item_id FROM typed_items WHERE type IS NULL
        UNION SELECT item_id FROM log_rows WHERE kind = 'item' AND type IS DISTINCT FROM '{DESCRIBED}'""")
    find_active_items(
        connection,
        """(SELECT item_id, timestamp_ms, live FROM log_rows WHERE kind = 'event'
            UNION ALL SELECT item_id, timestamp_ms, false FROM new_events)""",
    )
    kept, added = count(connection, "kept_events"), count(connection, "new_events")
    changed = count(connection, "changed_patches WHERE kind = 'item' AND type IS NULL")
    if full:
        manifest = replace(manifest, has_catalogue=True, has_full_feed=True)
    elif added or changed:
        items = "(SELECT kind, item_id, type, body FROM log_rows UNION ALL BY NAME FROM new_patches)"
        manifest = with_listing_decided(connection, manifest, items)
    counts = ImportCounts(
        events_added=added,
        events_repeated=kept - added,
        events_erased=count(connection, "staged_events") - kept,
        items_changed=changed,
        items_unchanged=count(connection, "(SELECT DISTINCT item_id FROM typed_items WHERE type IS NULL)") - changed,
        items_withdrawn=len(absent),
        items_described=count(connection, f"changed_patches WHERE type = '{DESCRIBED}'"),
        items_only_in_events=count(connection, "(SELECT item_id FROM kept_events EXCEPT FROM catalogue_ids)"),
        items_in_events=count(connection, "active_items"),
        items_joined=count(connection, "active_items SEMI JOIN catalogue_ids USING (item_id)"),
        catalogue_items=count(connection, "catalogue_ids"),
        event_items_listed=not manifest.has_catalogue,
        users_changed=count(connection, "changed_patches WHERE kind = 'user'"),
    )
    return counts, manifest


def _complete_staged_tables(connection: DuckDBPyConnection) -> None:
    present = {name for (name,) in connection.execute("SHOW TABLES").fetchall()}
    for table, columns in _STAGED.items():
        if table not in present:
            connection.execute(f"CREATE TEMP TABLE {table} ({columns})")
    for column in _STAGED["staged_events"].split(", "):
        if column.split()[0] not in connection.table("staged_events").columns:
            connection.execute(f"ALTER TABLE staged_events ADD COLUMN {column}")
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW typed_items AS
        SELECT *, CASE WHEN contains(record, '{FROM_EVENTS}') AND (record ->> '{FROM_EVENTS}') = 'true'
                       THEN '{DESCRIBED}' END AS type FROM staged_items""")


def _leave_out_erased(connection: DuckDBPyConnection, tombstones: Tombstones) -> None:
    """The views `kept_events` and `kept_users`. A tombstone of format 1 knows an address only as it was spelt."""
    everybody = " UNION ALL ".join(f"SELECT user_id FROM staged_{table}" for table in ("events", "users", "spellings"))
    find_erased(connection, tombstones, f"({everybody})")
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE erased_users AS
        SELECT {canonical_user_id_sql("user_id")} AS user_id, max(until_ms) AS until_ms FROM erased_users GROUP BY 1;

        CREATE OR REPLACE TEMP VIEW kept_events AS
        SELECT staged_events.* FROM staged_events LEFT JOIN erased_users USING (user_id)
        WHERE until_ms IS NULL OR timestamp_ms > until_ms;

        CREATE OR REPLACE TEMP VIEW kept_users AS FROM staged_users ANTI JOIN erased_users USING (user_id)""")


def _write_events(connection: DuckDBPyConnection, home: Home, last: int, added: int) -> list[Segment]:
    """In order of time. A large import's users are dealt to several segments, so that an erasure rewrites few."""
    if not added:
        return []
    writers = [SegmentWriter(home.log_dir) for _ in range(min(math.ceil(added / SEGMENT_ROWS), _MOST_WRITERS))]
    rows = connection.sql(f"""
        SELECT user_id, item_id, timestamp_ms, type, identity, context::VARCHAR AS body, value, order_id,
               (hash(user_id) % {len(writers)})::UTINYINT AS writer
        FROM new_events ORDER BY timestamp_ms NULLS FIRST, position""")
    for batch in rows.to_arrow_reader(GROUP_ROWS):
        events = numbered(pa.table(batch), last, live=False).append_column("kind", pa.repeat("event", len(batch)))
        last += len(batch)
        for number, writer in enumerate(writers):
            writer.write(events.filter(batch["writer"].to_numpy() == number))
    return [segment for writer in writers for segment in writer.finish()]


def _write_patches(connection: DuckDBPyConnection, home: Home, last: int) -> list[Segment]:
    writer = SegmentWriter(home.log_dir)
    for batch in connection.sql("FROM new_patches").to_arrow_reader(BATCH_ROWS):
        writer.write(numbered(pa.table(batch), last, live=False))
        last += len(batch)
    return writer.finish()
