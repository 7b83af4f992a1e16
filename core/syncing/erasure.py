"""Erases a user, and the visitors merged into them, from everything that a home keeps."""

from __future__ import annotations

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from polyrec.core.errors import StoreFullError, StoreUnavailableError
from polyrec.core.home import LOG_LOCK, SKIPPED_ROWS, TRAINING_LOCK, Home, HomeBusyError
from polyrec.core.impressions.retention import erase_users
from polyrec.core.log.manifest import LogManifest, read_manifest, sweep
from polyrec.core.log.reading import attach, connect
from polyrec.core.log.tombstones import record_erasure
from polyrec.core.log.writing import write_segments
from polyrec.core.store import Store
from polyrec.core.store.users import user_key
from polyrec.core.syncing.sync import commit_with, retire_sqlite, sync_locked
from polyrec.core.syncing.upgrading import SPELLINGS_SQL
from polyrec.core.user_ids import canonical_user_id

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def erase_user(home: Home, store: Store, user_id: str) -> bool:
    """Gives whether anybody had that id. Either way it is kept out of later imports. After a failure, call it again."""
    try:
        with home.lock(LOG_LOCK), connect(background=True) as connection:
            with suppress(StoreFullError):
                sync_locked(home, store, background=True)
            retire_sqlite(home, store)
            manifest = read_manifest(home.log_dir)
            attach(connection, home.log_dir, manifest)
            spellings = list({user_id, canonical_user_id(user_id)})
            connection.execute("CREATE TEMP TABLE erased_users AS SELECT unnest(?) AS user_id", [spellings])
            user_ids = add_merged_visitors(connection, manifest)

            keys = [user_key(id) for id in user_ids]
            store.backend.update_users(keys, lambda *_: (b"", ()), filling=True)
            record_erasure(home.log_dir, user_ids, _erased_until_ms(connection))
            had_lists = erase_users(home, user_ids)
            (home.path / SKIPPED_ROWS).unlink(missing_ok=True)
            _remove_abandoned_work(home)
            store.backend.scrub(keys)
            # The log comes last: until then, a second attempt can still find the visitors in it.
            commit_with(home, store, remaining := purged(connection, home.log_dir, manifest))
            sweep(home, wait_seconds=2)  # outlasts the service's own short reads
            return bool(had_lists) or remaining != manifest
    except OSError as error:
        raise StoreUnavailableError(
            f"The erasure is not complete: {error.strerror}. Free some space and retry."
        ) from error


def add_merged_visitors(connection: DuckDBPyConnection, manifest: LogManifest) -> list[str]:
    """Extends the table `erased_users`, and gives all its ids."""
    to_come = f"UNION ALL {SPELLINGS_SQL}" if manifest.needs_upgrade else ""
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE erased_users AS
        WITH RECURSIVE merges AS MATERIALIZED (
            SELECT user_id AS source, body ->> '$' AS target FROM log_rows WHERE kind = 'merge'
            {to_come}),
        family(user_id) AS (
            SELECT user_id FROM erased_users UNION SELECT source FROM merges JOIN family ON target = user_id)
        FROM family""")
    return [user_id for (user_id,) in connection.execute("FROM erased_users").fetchall()]


def purged(connection: DuckDBPyConnection, log_dir: Path, manifest: LogManifest) -> LogManifest:
    """Rewrites the segments of the attached log that name any of `erased_users`.

    Events that such a visitor has handed to somebody else belong to that user, and stay under that user's id.
    """
    erased = "IN (SELECT user_id FROM erased_users)"
    holding = connection.execute(f"SELECT DISTINCT parse_filename(filename) FROM log_rows WHERE user_id {erased}")
    names = {name for (name,) in holding.fetchall()}
    for segment in manifest.segments:
        if segment.name in names:
            kept = f"""
                SELECT * REPLACE (CASE WHEN user_id {erased} THEN owner ELSE user_id END AS user_id)
                FROM log_changes WHERE parse_filename(filename) = '{segment.name}'
                AND (user_id IS NULL OR user_id NOT {erased} OR (kind = 'event' AND owner NOT {erased}))"""
            manifest = manifest.changed(write_segments(connection, log_dir, kept), removed=[segment])
    return manifest


def _remove_abandoned_work(home: Home) -> None:
    """A killed training run leaves every user's history behind. One that is running removes its own when it ends."""
    if home.work_dir.exists():
        with suppress(HomeBusyError, FileNotFoundError), home.lock(TRAINING_LOCK, wait=False):
            shutil.rmtree(home.work_dir)


def _erased_until_ms(connection: DuckDBPyConnection) -> int:
    """Now, unless a fast clock gave one of the events a later time."""
    query = "SELECT coalesce(max(timestamp_ms), 0) FROM log_rows SEMI JOIN erased_users USING (user_id)"
    return max(time.time_ns() // 10**6, connection.execute(query).fetchall()[0][0])
