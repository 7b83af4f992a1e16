"""Keeps the log and the store in step, in both directions. A kill at any point is repaired by the next sync."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from polyrec.core.errors import StoreFullError, StoreUnavailableError
from polyrec.core.home import LOG_LOCK, UPKEEP_LOCK, Home, write_atomically
from polyrec.core.log.folding import is_folding_due, with_patches_folded
from polyrec.core.log.manifest import LogManifest, commit, read_manifest
from polyrec.core.log.reading import attach, attach_files, connect
from polyrec.core.log.tombstones import erased_until_ms, read_tombstones
from polyrec.core.log.writing import SegmentWriter, numbered, table_of
from polyrec.core.store.backend import Backend
from polyrec.core.store.outbox import parse_rows, users_named
from polyrec.core.store.sqlite import SqliteBackend, sqlite_path
from polyrec.core.store.store import Checkpoint, Store
from polyrec.core.syncing.filling import fill
from polyrec.core.syncing.listing import find_active_items, with_listing_decided
from polyrec.core.syncing.outboxes import by_time, waiting
from polyrec.core.syncing.upgrading import upgraded

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SERVICE_STORE = "service-store"  # beside the locks: the address of the store of whoever holds UPKEEP_LOCK


def sync(home: Home, store: Store) -> None:
    """Afterwards the log holds every write acknowledged before the call, and the store everything in the log."""
    with home.lock(LOG_LOCK):
        sync_locked(home, store)


def sync_locked(home: Home, store: Store, background: bool = False) -> None:
    """Like everything below, for a caller who holds LOG_LOCK. After a StoreFullError, the log is still complete."""
    try:
        if is_behind(home, store):
            refuse_other_store(home, store)
            with connect(background) as connection:
                catch_up(home, store, connection)
    except StoreFullError:
        _archive(home, store)
        raise
    _archive(home, store)
    if (manifest := read_manifest(home.log_dir)).needs_upgrade:
        with connect(background) as connection:
            manifest = upgraded(connection, home, store, manifest)
        _repeat_waiting_patches(store)
        commit_with(home, store, manifest)
        _archive(home, store)


def is_behind(home: Home, store: Store) -> bool:
    manifest = read_manifest(home.log_dir)
    checkpoint = _checkpoint_in(manifest, store)
    return not checkpoint or checkpoint.applied < manifest.last or checkpoint.has_catalogue != manifest.has_catalogue


def catch_up(home: Home, store: Store, connection: DuckDBPyConnection) -> None:
    """Replays the imports that the store lacks. A store that lacks anything else is rebuilt."""
    manifest = read_manifest(home.log_dir)
    if not (checkpoint := _checkpoint_in(manifest, store)):
        store.backend.suspend()
        _salvage(home, store.backend)
        retire_sqlite(home, store)
        rebuild(connection, home, store)
        return
    if checkpoint.applied < manifest.last:
        attach(connection, home.log_dir, manifest, after=checkpoint.applied)
        fill(connection, store)
        _repeat_waiting_patches(store)
    store.save_checkpoint(_level_with(manifest))


def rebuild(connection: DuckDBPyConnection, home: Home, store: Store) -> None:
    """Replaces all that a suspended store holds."""
    manifest = read_manifest(home.log_dir)
    store.backend.clear()
    attach(connection, home.log_dir, manifest)
    fill(connection, store)
    store.save_checkpoint(_level_with(manifest))
    store.backend.resume()


def commit_with(home: Home, store: Store, manifest: LogManifest) -> None:
    """Commits a change that the store has already made. It knows the new stamp first, so a kill costs no rebuild."""
    before, manifest = read_manifest(home.log_dir), manifest.restamped()
    if checkpoint := _checkpoint_in(before, store):
        store.save_checkpoint(checkpoint := checkpoint._replace(stamps=[before.stamp, manifest.stamp]))
    commit(home, manifest)
    if checkpoint:
        is_level = checkpoint.applied >= before.last
        store.save_checkpoint(_level_with(manifest) if is_level else checkpoint._replace(stamps=[manifest.stamp]))


def fold_if_due(home: Home, store: Store) -> None:
    """For a store that is level with the log."""
    if is_folding_due(manifest := read_manifest(home.log_dir)):
        commit_with(home, store, with_patches_folded(home.log_dir, manifest))


def name_service_store(home: Home, store: Store) -> None:
    """For the holder of UPKEEP_LOCK, who need not hold LOG_LOCK."""
    write_atomically(home.locks_dir / _SERVICE_STORE, store.backend.address.encode())


def refuse_other_store(home: Home, store: Store) -> None:
    """Whatever went through another store would force a running service to rebuild its own.

    The service renews the stamp when it starts, so a store that knows the stamp is the service's under any address.
    """
    path = home.locks_dir / _SERVICE_STORE
    if not path.exists() or (serving := path.read_text()) == store.backend.address:
        return
    if home.is_locked(UPKEEP_LOCK) and not _checkpoint_in(read_manifest(home.log_dir), store):
        raise StoreUnavailableError(
            f"The service that runs on {home.path} keeps its store in {serving}, not in {store.backend.address}. "
            "Give this command the service's POLYREC_STORE_URL, most simply as store_url in polyrec.toml."
        )


def retire_sqlite(home: Home, store: Store) -> None:
    """A home that moved to Redis may have writes waiting in its SQLite file, and must not keep erased users there."""
    if not isinstance(store.backend, SqliteBackend) and sqlite_path(home).exists():
        with Store(home, SqliteBackend(home)) as unused:
            unused.backend.suspend()
            _salvage(home, unused.backend)
            unused.backend.clear()


def _checkpoint_in(manifest: LogManifest, store: Store) -> Checkpoint | None:
    """None unless the store has taken part in every change that it cannot replay."""
    checkpoint = store.checkpoint()
    return checkpoint if checkpoint and manifest.stamp in checkpoint.stamps else None


def _level_with(manifest: LogManifest) -> Checkpoint:
    return Checkpoint([manifest.stamp], manifest.last, manifest.has_catalogue)


def _archive(home: Home, store: Store) -> None:
    for entries in waiting(store.backend):
        rows = [row for entry in entries for row in parse_rows(entry.rows)]
        with suppress(StoreFullError):  # archiving makes room, and the API has noted its items already
            store.note_items({row["item_id"] for row in rows if row["kind"] == "event"})
        manifest = _with_rows(home, rows)
        if not manifest.has_catalogue and (records := sum(row["kind"] == "item" for row in rows)):
            manifest = replace(manifest, records_lacking=manifest.records_lacking - records)
            if manifest.records_lacking <= 0:
                with connect(background=True) as connection:
                    attach_files(connection, home.log_dir, manifest.segments)
                    find_active_items(connection)
                    manifest = with_listing_decided(connection, manifest)
        commit_with(home, store, manifest)


def _salvage(home: Home, backend: Backend) -> None:
    """Archives what waits in a store that is out of step with the log, and so may have missed an erasure."""
    tombstones = read_tombstones(home.log_dir)
    for entries in waiting(backend):
        rows = [
            row
            for entry in entries
            for row in parse_rows(entry.rows)
            if all(erased_until_ms(tombstones, user_id) < entry.time_ns // 10**6 for user_id in users_named(row))
        ]
        commit(home, replace(_with_rows(home, rows), records_lacking=0).restamped())


def _with_rows(home: Home, rows: list[dict[str, Any]]) -> LogManifest:
    manifest, writer = read_manifest(home.log_dir), SegmentWriter(home.log_dir)
    writer.write(numbered(table_of(rows), manifest.last, live=True))
    return manifest.changed(writer.finish())


def _repeat_waiting_patches(store: Store) -> None:
    """A PUT or DELETE made during an import will follow it in the log, so it must win in the store too."""
    for kind, put in (("item", store.put_items), ("user", store.put_users)):
        rows = [
            row
            for _, entry in by_time(store.backend.peek(sys.maxsize))
            if b'"kind":"%b"' % kind.encode() in entry.rows
            for row in parse_rows(entry.rows)
            if row["kind"] == kind
        ]
        put([orjson.loads(row["body"]) | {f"{kind}_id": row[f"{kind}_id"]} for row in rows], filling=True)
