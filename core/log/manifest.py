"""The list of the log's segments. Replacing this one file is what commits a change to the log."""

import itertools
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import orjson

from polyrec.core.home import LOG_MANIFEST, Home, HomeBusyError, parse_versioned, write_atomically

FORMAT = 2
_UNTIL_UPGRADED = 2**62


@dataclass(frozen=True)
class Segment:
    name: str
    rows: int
    last: int  # its highest position
    # These are 0 in a segment of format 1, until the upgrade measures it.
    first: int = 0  # its lowest position
    size: int = 0  # about the bytes of its rows in memory
    patch_size: int = 0  # the same for its patches of items and users


@dataclass(frozen=True)
class LogManifest:
    segments: tuple[Segment, ...] = ()
    last: int = 0  # the highest position ever given out
    # Renewed by every change that a store cannot replay: an archiving, an erasure, a restore. The store that took part
    # keeps the stamp, and any other store sees from it that it must be rebuilt.
    stamp: str = ""
    has_catalogue: bool = False  # if so, items known only from events are not listed
    has_full_feed: bool = False  # which settles that for good
    records_lacking: int = 0  # until then, at least this many more must come before it is worth counting again
    folded_size: int = 0  # the patches' size when they were last folded
    format_1_until: int = 0  # the last position that format 1 gave out

    @property
    def patch_size(self) -> int:
        return sum(segment.patch_size for segment in self.segments)

    @property
    def needs_upgrade(self) -> bool:
        return self.format_1_until == _UNTIL_UPGRADED

    def changed(self, added: Iterable[Segment], removed: Iterable[Segment] = ()) -> "LogManifest":
        gone = set(removed)
        segments = (*(segment for segment in self.segments if segment not in gone), *added)
        return replace(self, segments=segments, last=max([self.last, *(segment.last for segment in segments)]))

    def restamped(self) -> "LogManifest":
        return replace(self, stamp=uuid.uuid4().hex)


def read_manifest(log_dir: Path) -> LogManifest:
    try:
        return _parsed(log_dir / LOG_MANIFEST, (log_dir / LOG_MANIFEST).read_bytes())
    except FileNotFoundError:
        return LogManifest()


@lru_cache(maxsize=1)  # workers ask several times a second
def _parsed(path: Path, text: bytes) -> LogManifest:
    content = parse_versioned(text, path, FORMAT)
    if "catalogue_imported" in content:  # as format 1 called it
        content["has_catalogue"], content["format_1_until"] = content.pop("catalogue_imported"), _UNTIL_UPGRADED
    return LogManifest(tuple(Segment(**segment) for segment in content.pop("segments")), **content)


def encode_manifest(manifest: LogManifest) -> bytes:
    return orjson.dumps({"format": FORMAT} | vars(manifest))


def commit(home: Home, manifest: LogManifest) -> None:
    """The caller holds LOG_LOCK."""
    write_atomically(home.log_dir / LOG_MANIFEST, encode_manifest(manifest))


def last_position(home: Home) -> int:
    """Cheap enough to poll. It grows with every added row and never falls."""
    return read_manifest(home.log_dir).last


@contextmanager
def pinned(home: Home) -> Iterator[LogManifest]:
    """The log as it is now. Its files stay on disk until the block ends, whatever replaces them meanwhile."""
    with ExitStack() as stack:
        for slot in itertools.count():
            with suppress(HomeBusyError):
                stack.enter_context(home.lock(f"reader-{slot}", wait=False))
                break
        yield read_manifest(home.log_dir)


def sweep(home: Home, wait_seconds: float = 0) -> None:
    """Deletes replaced and half-written files, unless somebody goes on reading. The caller holds LOG_LOCK."""
    manifest = read_manifest(home.log_dir)
    needed = {LOG_MANIFEST, *(segment.name for segment in manifest.segments)}
    garbage = [
        path for path in home.log_dir.iterdir() if path.name not in needed and path.suffix in (".parquet", ".tmp")
    ]
    deadline = time.monotonic() + wait_seconds
    while garbage and _being_read(home):
        if time.monotonic() >= deadline:
            return
        time.sleep(0.02)
    for path in garbage:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _being_read(home: Home) -> bool:
    return any(home.is_locked(path.name) for path in home.locks_dir.glob("reader-*"))
