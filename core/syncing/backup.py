"""Saves a home in a zip file and puts it back. The store is not in the file: it is rebuilt from the log."""

import json
import shutil
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import orjson
from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError, StoreFullError, StoreUnavailableError
from polyrec.core.home import (
    LOG_LOCK,
    LOG_MANIFEST,
    MODELS_LOCK,
    SECRET,
    TRAINING_LOCK,
    Home,
    flush_to_disk,
    newer_format,
    publish_folder,
    replacing,
    write_atomically,
)
from polyrec.core.impressions import retention as impressions
from polyrec.core.log.folding import BATCH_ROWS
from polyrec.core.log.manifest import (
    LogManifest,
    commit,
    encode_manifest,
    pinned,
    read_manifest,
    sweep,
)
from polyrec.core.log.reading import attach, connect
from polyrec.core.log.tombstones import TOMBSTONES, add_tombstones, find_erased, read_tombstones
from polyrec.core.placements_file import PLACEMENTS_FILE
from polyrec.core.progress import tracked
from polyrec.core.registry import Registry
from polyrec.core.settings import load_settings
from polyrec.core.store import Store, open_store
from polyrec.core.syncing.erasure import add_merged_visitors, purged
from polyrec.core.syncing.sync import rebuild, refuse_other_store, retire_sqlite, sync_locked
from polyrec.core.user_ids import canonical_user_id_sql

FORMAT = 2
_HEADER = "backup.json"
_SETTINGS = "polyrec.toml"
_CHOICES = ("experiments.json", PLACEMENTS_FILE)  # beside the models, what decides a request's list


def back_up(home: Home, store: Store, file: Path) -> None:
    """The file holds every write acknowledged before the call, and appears complete or not at all."""
    if file.is_dir() or not file.parent.is_dir():
        raise PolyrecError(f"Cannot write {file}. Name a file in a folder that exists, such as backup.zip.")
    with replacing(file) as temporary:
        temporary.touch(0o600)  # it holds personal data, and perhaps keys
        with zipfile.ZipFile(temporary, "w", strict_timestamps=False) as archive:
            archive.writestr(_HEADER, json.dumps({"format": FORMAT}))
            # Impressions and models name positions in the log, so the log is saved after them.
            with home.lock(impressions.LOCK):
                _add(archive, home, [*home.impressions_dir.rglob("*"), home.path / SECRET])
            with home.lock(MODELS_LOCK):
                _add(
                    archive, home, [*home.models_dir.rglob("*"), *(home.path / name for name in (*_CHOICES, _SETTINGS))]
                )
            with ExitStack() as reading:
                with home.lock(LOG_LOCK):
                    with suppress(StoreFullError):
                        sync_locked(home, store)
                    manifest = reading.enter_context(pinned(home))
                    _add(archive, home, [home.log_dir / TOMBSTONES])
                archive.writestr(f"log/{LOG_MANIFEST}", encode_manifest(manifest))
                for segment in tracked(manifest.segments):
                    archive.write(home.log_dir / segment.name, f"log/{segment.name}")


def _add(archive: zipfile.ZipFile, home: Home, paths: Iterable[Path]) -> None:
    """Hidden names are work in progress."""
    for path in paths:
        name = path.relative_to(home.path)
        if path.is_file() and path.suffix != ".tmp" and not any(part.startswith(".") for part in name.parts):
            archive.write(path, name)


def restore(path: Path, file: Path) -> Home:
    """Replaces what the home at `path` holds, making it if need be. A damaged file changes nothing."""
    try:
        with zipfile.ZipFile(file) as archive:
            if (found := _format_of(archive)) > FORMAT:
                raise PolyrecError(newer_format(str(file), found, FORMAT))
            home = Home.create(path)
            with home.lock(TRAINING_LOCK, wait=False), home.lock(LOG_LOCK):
                unpacked = Home(home.log_dir / "restore.tmp", home.id)
                shutil.rmtree(unpacked.path, ignore_errors=True)
                try:
                    archive.extractall(unpacked.path)
                    _put_back(home, unpacked)
                finally:
                    shutil.rmtree(unpacked.path, ignore_errors=True)
    except (zipfile.BadZipFile, EOFError):
        raise PolyrecError(f"{file} is damaged or no backup. Name a file that `polyrec backup` wrote.") from None
    except FileNotFoundError as error:
        raise PolyrecError(f"{error.filename} does not exist. Name a file that `polyrec backup` wrote.") from None
    return home


def _format_of(archive: zipfile.ZipFile) -> int:
    if _HEADER not in archive.namelist():
        raise zipfile.BadZipFile
    return json.loads(archive.read(_HEADER))["format"]


def _put_back(home: Home, unpacked: Home) -> None:
    # A home's own settings stay: they name its store, and hold keys that may have been changed for a reason.
    new_settings = (unpacked.path / _SETTINGS).exists() and not (home.path / _SETTINGS).exists()
    with (
        open_store(home, load_settings(unpacked.path if new_settings else home.path)) as store,
        connect() as connection,
    ):
        refuse_other_store(home, store)
        retire_sqlite(home, store)
        manifest, erased = _without_later_erasures(connection, home, unpacked)
        manifest = replace(manifest, last=max(manifest.last, read_manifest(home.log_dir).last)).restamped()
        known_items = _item_ids(store)
        for segment in manifest.segments:
            flush_to_disk((unpacked.log_dir / segment.name).replace(home.log_dir / segment.name))
        add_tombstones(home.log_dir, read_tombstones(unpacked.log_dir))
        store.backend.suspend()
        if new_settings:
            (unpacked.path / _SETTINGS).replace(home.path / _SETTINGS).chmod(0o600)
        commit(home, manifest)
        rebuild(connection, home, store)
        # Running workers cannot forget an item, so those that the backup lacks lose their records instead.
        store.note_items(known_items)
        sync_locked(home, store)  # which upgrades a backup of format 1
    _put_back_models(home, unpacked)
    if (unpacked.path / SECRET).exists():
        write_atomically(home.path / SECRET, unpacked.secret())
    impressions.restore_impressions(home, unpacked.impressions_dir)
    if erased:  # under another home's secret, the impressions' own tombstones do not know them
        impressions.erase_users(home, erased)
    sweep(home)


def _without_later_erasures(
    connection: DuckDBPyConnection, home: Home, unpacked: Home
) -> tuple[LogManifest, list[str]]:
    """A tombstone that the backup has too was applied before it was made, and spares that id's new user."""
    manifest, applied = read_manifest(unpacked.log_dir), read_tombstones(unpacked.log_dir)
    later = {
        secret: {digest: until for digest, until in digests.items() if until > applied.get(secret, {}).get(digest, 0)}
        for secret, digests in read_tombstones(home.log_dir).items()
    }
    attach(connection, unpacked.log_dir, manifest)
    named = "(SELECT user_id FROM log_rows UNION SELECT body ->> '$' FROM log_rows WHERE kind = 'merge')"
    find_erased(
        connection, later, f"(SELECT unnest([user_id, {canonical_user_id_sql('user_id')}]) AS user_id FROM {named})"
    )
    erased = add_merged_visitors(connection, manifest)
    return purged(connection, unpacked.log_dir, manifest), erased


def _item_ids(store: Store) -> list[str]:
    item_ids, revision = list[str](), 0
    with suppress(StoreUnavailableError):
        while (page := store.items_since(revision, BATCH_ROWS)).records:
            item_ids += (orjson.loads(record)["item_id"] for record in page.records)
            revision = page.revision
    return item_ids


def _put_back_models(home: Home, unpacked: Home) -> None:
    """In an order that lets a running service find, at every moment, the versions that it is told to serve."""
    saved = Registry(unpacked).versions()
    discarded = unpacked.path / "discarded"
    discarded.mkdir()
    with home.lock(MODELS_LOCK):
        for version in saved:
            with suppress(FileNotFoundError):
                (home.models_dir / version).rename(discarded / version)
            publish_folder(unpacked.models_dir / version, home.models_dir / version)
        for name in ("models/live.json", *_CHOICES):
            if (unpacked.path / name).exists():
                write_atomically(home.path / name, (unpacked.path / name).read_bytes())
            else:
                (home.path / name).unlink(missing_ok=True)
        for version in set(Registry(home).versions()) - set(saved):
            (home.models_dir / version).rename(discarded / version)
