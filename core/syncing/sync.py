"""Keeps the log and the store in step, in both directions. A kill at any point is repaired by the next sync."""

from __future__ import annotations

import heapq
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import orjson
import pyarrow as pa

from polyrec.core.home import Home
from polyrec.core.log.manifest import LOG_LOCK, Manifest, commit, read_manifest
from polyrec.core.log.reading import attach, connect
from polyrec.core.log.rows import users_named
from polyrec.core.log.tombstones import erased_until_ms, read_tombstones
from polyrec.core.log.writing import SCHEMA, SegmentWriter, numbered
from polyrec.core.store.backend import Backend, Entry
from polyrec.core.store.sqlite import SqliteBackend, sqlite_path
from polyrec.core.store.store import Progress, Store
from polyrec.core.syncing.filling import fill

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ENTRIES_AT_ONCE = 1_000  # from each outbox
_BYTES_AT_ONCE = 8 << 20


def sync(home: Home, store: Store) -> None:
    """Afterwards the log holds every write acknowledged before the call, and the store everything in the log."""
    with home.lock(LOG_LOCK):
        sync_locked(home, store)


def sync_locked(home: Home, store: Store, background: bool = False) -> None:
    """Like everything below, for a caller who holds LOG_LOCK."""
    if is_behind(home, store):
        with connect(background) as connection:
            catch_up(home, store, connection)
    for entries in _waiting(store.backend):
        rows = [row for _, entry in _by_time(entries) for row in _rows(entry)]
        store.note_items({row["item_id"] for row in rows if row["kind"] == "event"})
        commit_with(home, store, _with_rows(home, rows))
        store.backend.acknowledge(entries)


def is_behind(home: Home, store: Store) -> bool:
    manifest, progress = read_manifest(home.log_dir), store.progress()
    return progress is None or manifest.stamp not in progress.stamps or progress.applied < manifest.last


def catch_up(home: Home, store: Store, connection: DuckDBPyConnection) -> None:
    """Replays the imports that the store lacks. A store that lacks anything else is rebuilt."""
    manifest, progress = read_manifest(home.log_dir), store.progress()
    if progress is None or manifest.stamp not in progress.stamps:
        store.backend.suspend()
        _salvage(home, store.backend)
        retire_sqlite(connection, home, store)
        rebuild(connection, home, store)
    elif progress.applied < manifest.last:
        store.save_progress(progress._replace(catalogue_imported=manifest.catalogue_imported))
        attach(connection, home.log_dir, manifest, after=progress.applied)
        fill(connection, store)
        _repeat_waiting_patches(store)
        store.save_progress(_level_with(manifest))


def rebuild(connection: DuckDBPyConnection, home: Home, store: Store) -> None:
    """Replaces all that a suspended store holds."""
    manifest = read_manifest(home.log_dir)
    store.backend.clear()
    attach(connection, home.log_dir, manifest)
    fill(connection, store)
    store.save_progress(_level_with(manifest))
    store.backend.resume()


def commit_with(home: Home, store: Store, manifest: Manifest) -> None:
    """Commits a change that the store has already made. It knows the new stamp first, so a kill costs no rebuild."""
    before, manifest = read_manifest(home.log_dir), manifest.restamped()
    store.save_progress(_level_with(manifest)._replace(stamps=[before.stamp, manifest.stamp], applied=before.last))
    commit(home, manifest)
    store.save_progress(_level_with(manifest))


def retire_sqlite(connection: DuckDBPyConnection, home: Home, store: Store) -> None:
    """A home that moved to Redis may have writes waiting in its SQLite file, and must not keep erased users there."""
    if not isinstance(store.backend, SqliteBackend) and sqlite_path(home).exists():
        with Store(home, SqliteBackend(home)) as unused:
            unused.backend.suspend()
            _salvage(home, unused.backend)
            unused.backend.clear()


def _level_with(manifest: Manifest) -> Progress:
    return Progress([manifest.stamp], manifest.last, manifest.catalogue_imported)


def _salvage(home: Home, backend: Backend) -> None:
    """Archives what waits in a store that is out of step with the log, and so may have missed an erasure."""
    tombstones = read_tombstones(home.log_dir)
    for entries in _waiting(backend):
        rows = [
            row
            for _, entry in _by_time(entries)
            for row in _rows(entry)
            if all(erased_until_ms(tombstones, user_id) < entry.time_ns // 10**6 for user_id in users_named(row))
        ]
        commit(home, _with_rows(home, rows).restamped())
        backend.acknowledge(entries)


def _waiting(backend: Backend) -> Iterator[list[list[Entry]]]:
    """Batches of the entries written before the call. Each must be acknowledged before the next is taken."""
    started = time.time_ns()
    while any(outboxes := backend.peek(_ENTRIES_AT_ONCE)):
        batch: list[list[Entry]] = [[] for _ in outboxes]
        size = 0
        for number, entry in _by_time(outboxes):
            batch[number].append(entry)
            size += len(entry.rows)
            # Past the end of one outbox's share, the others' entries would overtake those that were not read.
            if size > _BYTES_AT_ONCE or len(batch[number]) == _ENTRIES_AT_ONCE:
                break
        else:
            yield batch
            return
        yield batch
        if entry.time_ns > started + 10**9:  # the second allows for other machines' clocks
            return


def _by_time(outboxes: list[list[Entry]]) -> Iterator[tuple[int, Entry]]:
    """Each outbox keeps its own order, whatever the clocks said."""
    numbered = ([(number, entry) for entry in outbox] for number, outbox in enumerate(outboxes))
    return heapq.merge(*numbered, key=lambda pair: pair[1].time_ns)


def _rows(entry: Entry) -> list[dict[str, Any]]:
    return orjson.loads(b"[%b]" % entry.rows)


def _with_rows(home: Home, rows: list[dict[str, Any]]) -> Manifest:
    manifest, writer = read_manifest(home.log_dir), SegmentWriter(home.log_dir)
    writer.write(numbered(pa.Table.from_struct_array(pa.array(rows, pa.struct(SCHEMA))), manifest.last, live=True))
    return manifest.changed(writer.finish())


def _repeat_waiting_patches(store: Store) -> None:
    """A PUT or DELETE made during an import will follow it in the log, so it must win in the store too."""
    for kind, put in (("item", store.put_items), ("user", store.put_users)):
        rows = [
            row
            for _, entry in _by_time(store.backend.peek(sys.maxsize))
            if b'"kind":"%b"' % kind.encode() in entry.rows
            for row in _rows(entry)
            if row["kind"] == kind
        ]
        put([orjson.loads(row["body"]) | {f"{kind}_id": row[f"{kind}_id"]} for row in rows], filling=True)
