"""Adds staged tables to the log, less whatever the log already holds or has erased."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import orjson
import pyarrow as pa
from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.core.events import IDENTITY_SQL
from polyrec.core.home import Home
from polyrec.core.log.manifest import LOG_LOCK, Manifest, Segment, commit, pinned, read_manifest, sweep
from polyrec.core.log.reading import FOLD_SQL, attach, count
from polyrec.core.log.rows import ABSENT
from polyrec.core.log.tombstones import find_erased, read_tombstones
from polyrec.core.log.writing import GROUP_ROWS, SEGMENT_ROWS, SegmentWriter, numbered, write_segments
from polyrec.core.store import Store
from polyrec.core.store.changes import patched
from polyrec.core.syncing.sync import catch_up, sync_locked

MAX_WITHDRAWN_SHARE = 0.2
_MOST_WRITERS = 8

_STAGED = {
    "staged_events": "user_id VARCHAR, item_id VARCHAR, timestamp_ms BIGINT, type VARCHAR, identity UBIGINT, "
    "context VARCHAR, position BIGINT",
    "staged_items": "item_id VARCHAR, record VARCHAR, position BIGINT",
    "staged_users": "user_id VARCHAR, attributes VARCHAR",
}


@dataclass(frozen=True)
class ImportCounts:
    events_added: int
    events_repeated: int
    events_erased: int
    items_changed: int
    items_unchanged: int
    items_withdrawn: int
    items_only_in_events: int
    users_changed: int


def commit_import(
    home: Home | None, store: Store | None, connection: DuckDBPyConnection, *, full: bool, force: bool, dry_run: bool
) -> ImportCounts:
    """Imports whichever of the staged tables `connection` holds. Without a home, it only counts."""
    if home is None or dry_run:
        with pinned(home) if home else nullcontext(Manifest()) as manifest:
            return _compare(connection, home, manifest, full, force)
    with home.lock(LOG_LOCK):
        if store:
            sync_locked(home, store)
        manifest = read_manifest(home.log_dir)
        counts = _compare(connection, home, manifest, full, force)
        try:
            _append(connection, home, manifest, counts)
        finally:
            sweep(home)
        if store:
            catch_up(home, store, connection)
    return counts


def _compare(
    connection: DuckDBPyConnection, home: Home | None, manifest: Manifest, full: bool, force: bool
) -> ImportCounts:
    """Leaves what is to be added in `new_events`, `new_items`, `absent_items` and `new_users`."""
    present = {name for (name,) in connection.execute("SHOW TABLES").fetchall()}
    for name in _STAGED.keys() - present:
        connection.execute(f"CREATE TEMP TABLE {name} ({_STAGED[name]})")
    connection.execute("ALTER TABLE staged_events ADD COLUMN IF NOT EXISTS value DOUBLE")
    attach(connection, home.log_dir if home else Path(), manifest)
    find_erased(
        connection,
        read_tombstones(home.log_dir) if home else {},
        "(SELECT user_id FROM staged_events UNION ALL SELECT user_id FROM staged_users)",
    )
    _find_new_events(connection)
    _find_changed(connection, "item", "SELECT item_id AS id, arg_max(record, position) FROM staged_items GROUP BY id")
    _find_changed(
        connection,
        "user",
        "SELECT user_id, last(attributes) FROM staged_users ANTI JOIN erased_users USING (user_id) GROUP BY user_id",
    )
    withdrawn = _find_absent_items(connection, full, force)
    kept, added, changed = (count(connection, rows) for rows in ("kept_events", "new_events", "new_items"))
    return ImportCounts(
        events_added=added,
        events_repeated=kept - added,
        events_erased=count(connection, "staged_events") - kept,
        items_changed=changed,
        items_unchanged=count(connection, "(SELECT DISTINCT item_id FROM staged_items)") - changed,
        items_withdrawn=withdrawn,
        items_only_in_events=count(
            connection,
            """(SELECT item_id FROM kept_events EXCEPT
                (SELECT item_id FROM staged_items UNION ALL SELECT item_id FROM log_rows WHERE kind = 'item'))""",
        ),
        users_changed=count(connection, "new_users"),
    )


def _find_new_events(connection: DuckDBPyConnection) -> None:
    # A live event also stands for the identities that it would get as a row of an export. That export may give its
    # time in whole seconds, and may name the user into whom its visitor was merged.
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW kept_events AS
        SELECT staged_events.* FROM staged_events LEFT JOIN erased_users USING (user_id)
        WHERE until_ms IS NULL OR timestamp_ms > until_ms;

        CREATE OR REPLACE TEMP TABLE known_positions AS
        WITH spellings AS (
            SELECT user_id, item_id, type,
                   unnest(list_distinct([timestamp_ms, timestamp_ms // 1000 * 1000])) AS timestamp_ms
            FROM (SELECT unnest(CASE WHEN owner <> user_id THEN [user_id, owner] ELSE [user_id] END) AS user_id,
                         item_id, type, timestamp_ms
                  FROM log_owned WHERE kind = 'event' AND live)),
        as_exported AS (
            SELECT *, NULL::VARCHAR AS event_id, NULL::VARCHAR AS order_id, NULL::VARCHAR AS session_id,
                   row_number() OVER (PARTITION BY user_id, item_id, type, timestamp_ms) - 1 AS occurrence
            FROM spellings),
        known AS (SELECT identity FROM log_rows WHERE kind = 'event' UNION ALL SELECT {IDENTITY_SQL} FROM as_exported),
        repeated AS (SELECT identity, min(position) AS first FROM kept_events GROUP BY identity HAVING count(*) > 1)
        SELECT position FROM kept_events SEMI JOIN known USING (identity)
        UNION ALL SELECT position FROM kept_events JOIN repeated USING (identity) WHERE position > first;

        CREATE OR REPLACE TEMP VIEW new_events AS FROM kept_events ANTI JOIN known_positions USING (position)""")


def _find_changed(connection: DuckDBPyConnection, kind: str, staged: str) -> None:
    """The view `new_items` or `new_users`: the staged rows that say something which earlier imports did not.

    Live changes take no part in the comparison, so that an unchanged row never undoes them.
    """
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE differing_{kind}s AS
        WITH latest AS (
            SELECT {kind}_id AS id, arg_max(body, position) AS last_body, arg_max_null(type, position) AS last_type
            FROM log_rows WHERE kind = '{kind}' AND NOT live GROUP BY id)
        SELECT id, body, last_type IS NOT DISTINCT FROM '{ABSENT}' AS returning_
        FROM ({staged}) staged(id, body) LEFT JOIN latest USING (id) WHERE body IS DISTINCT FROM last_body""")
    doubtful = connection.execute(f"""
        SELECT id, row.body, imported FROM differing_{kind}s row JOIN (
            SELECT {kind}_id AS id, {FOLD_SQL} AS imported FROM log_rows
            WHERE kind = '{kind}' AND NOT live AND {kind}_id IN (SELECT id FROM differing_{kind}s WHERE NOT returning_)
            GROUP BY id) USING (id)""")
    same = [
        id
        for rows in iter(lambda: doubtful.fetchmany(10_000), [])
        for id, body, imported in rows
        if patched(imported.encode(), orjson.loads(body)) == orjson.loads(imported)
    ]
    connection.register(f"same_{kind}s", pa.table({"id": pa.array(same, pa.string())}))
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW new_{kind}s AS
        SELECT id AS {kind}_id,
               CASE WHEN returning_ THEN json_merge_patch('{{"available":true}}', body)::VARCHAR ELSE body END AS body
        FROM differing_{kind}s ANTI JOIN same_{kind}s USING (id)""")


def _find_absent_items(connection: DuckDBPyConnection, full: bool, force: bool) -> int:
    if full and not count(connection, "staged_items"):
        raise PolyrecError("--full withdraws the items that a catalogue lacks, so it needs one. Add --items FILE.")
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE available_items AS
        SELECT item_id FROM log_changes WHERE kind = 'item' AND {full} GROUP BY item_id
        HAVING (arg_max(body ->> 'available', position) FILTER (json_exists(body, 'available')))
               IS DISTINCT FROM 'false';

        CREATE OR REPLACE TEMP VIEW absent_items AS FROM available_items ANTI JOIN staged_items USING (item_id)""")
    absent, available = count(connection, "absent_items"), count(connection, "available_items")
    if absent > MAX_WITHDRAWN_SHARE * available and not force:
        raise PolyrecError(
            f"--full would withdraw {absent:,} of {available:,} available items, more than {MAX_WITHDRAWN_SHARE:.0%}. "
            "Check that the file is the whole catalogue, and add --force if it is."
        )
    return absent


def _append(connection: DuckDBPyConnection, home: Home, before: Manifest, counts: ImportCounts) -> None:
    manifest = before
    if counts.events_added:
        manifest = manifest.changed(_write_events(connection, home, manifest.last, counts.events_added))
    patches = f"""
        SELECT {manifest.last} + row_number() OVER () AS position, false AS live, * FROM (
            SELECT 'item' AS kind, * FROM new_items
            UNION ALL BY NAME SELECT 'user' AS kind, * FROM new_users
            UNION ALL BY NAME SELECT 'item' AS kind, '{ABSENT}' AS type, '{{"available":false}}' AS body, *
            FROM absent_items)"""
    manifest = manifest.changed(write_segments(connection, home.log_dir, patches))
    if manifest != before:
        commit(home, replace(manifest, catalogue_imported=manifest.catalogue_imported or counts.items_changed > 0))


def _write_events(connection: DuckDBPyConnection, home: Home, last: int, count: int) -> list[Segment]:
    """In order of time. A large import's users are dealt to several segments, so that an erasure rewrites few."""
    writers = [SegmentWriter(home.log_dir) for _ in range(min(math.ceil(count / SEGMENT_ROWS), _MOST_WRITERS))]
    rows = connection.sql(f"""
        SELECT user_id, item_id, timestamp_ms, type, identity, context::VARCHAR AS body, value::DOUBLE AS value,
               (hash(user_id) % {len(writers)})::UTINYINT AS writer
        FROM new_events ORDER BY timestamp_ms NULLS FIRST, position""")
    for batch in rows.to_arrow_reader(GROUP_ROWS):
        events = numbered(pa.table(batch), last, live=False).append_column("kind", pa.repeat("event", len(batch)))
        last += len(batch)
        for number, writer in enumerate(writers):
            writer.write(events.filter(batch["writer"].to_numpy() == number))
    return [segment for writer in writers for segment in writer.finish()]
