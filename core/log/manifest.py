"""The list of the log's segments. Replacing this one file is what commits a change to the log."""

import itertools
import json
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from polyrec.core.home import Home, HomeBusyError, read_versioned, write_atomically

FORMAT = 2
MANIFEST = "manifest.json"
LOG_LOCK = "log"  # held by whoever changes the log or fills the store from it


@dataclass(frozen=True)
class Segment:
    name: str
    rows: int
    last: int  # its highest position
    first: int = 0  # its lowest; 0 where format 1 did not say
    size: int = 0  # of its rows in memory, in bytes; likewise


@dataclass(frozen=True)
class Manifest:
    segments: tuple[Segment, ...] = ()
    last: int = 0  # the highest position ever given out
    # Renewed by every change that a store cannot replay: an archiving, an erasure, a restore. The store that took part
    # keeps the stamp, and any other store sees from it that it must be rebuilt.
    stamp: str = ""
    catalogue_imported: bool = False

    def changed(self, added: Iterable[Segment], removed: Iterable[Segment] = ()) -> "Manifest":
        gone = set(removed)
        segments = (*(segment for segment in self.segments if segment not in gone), *added)
        return replace(self, segments=segments, last=max([self.last, *(segment.last for segment in segments)]))

    def restamped(self) -> "Manifest":
        return replace(self, stamp=uuid.uuid4().hex)


def read_manifest(log_dir: Path) -> Manifest:
    if not (log_dir / MANIFEST).exists():
        return Manifest()
    content = read_versioned(log_dir / MANIFEST, FORMAT)
    return Manifest(tuple(Segment(**segment) for segment in content.pop("segments")), **content)


def encode_manifest(manifest: Manifest) -> bytes:
    return json.dumps({"format": FORMAT} | asdict(manifest)).encode()


def commit(home: Home, manifest: Manifest) -> None:
    """The caller holds LOG_LOCK."""
    write_atomically(home.log_dir / MANIFEST, encode_manifest(manifest))


def last_position(home: Home) -> int:
    """Cheap enough to poll. It grows with every added row and never falls."""
    return read_manifest(home.log_dir).last


@contextmanager
def pinned(home: Home) -> Iterator[Manifest]:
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
    needed = {MANIFEST, *(segment.name for segment in manifest.segments)}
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
    try:
        for path in home.locks_dir.glob("reader-*"):
            with home.lock(path.name, wait=False):
                pass
    except HomeBusyError:
        return True
    return False
