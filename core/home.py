"""The folder that holds everything of one installation, and safe ways to write in it."""

import json
import os
import secrets
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from polyrec.core.errors import PolyrecError

FORMAT = 2
SKIPPED_ROWS = "skipped-rows.csv"  # what the last import could not read
SECRET = "secret"
TRAINING_LOCK = "training"
MODELS_LOCK = "models"
LOG_LOCK = "log"  # held by whoever changes the log or fills the store from it
UPKEEP_LOCK = "upkeep"  # held by one worker of a running service
LOG_MANIFEST = "manifest.json"
_MARKER = "home.json"


class HomeBusyError(PolyrecError):
    """Another process or thread holds a lock of this home."""


@dataclass(frozen=True)
class Home:
    path: Path
    id: str
    even_partitions: bool = True  # over a Redis Cluster's slots; a home made with format 1 has them where they fell

    @classmethod
    def open(cls, path: Path | str) -> "Home":
        path = Path(path).absolute()
        if not cls.exists(path):
            raise PolyrecError(
                f"{path} is not a polyrec home. Make it with `polyrec train --events FILE`, or correct --home."
            )
        marker = read_versioned(path / _MARKER, FORMAT)
        return cls(path, marker["id"], marker.get("even_partitions", False))

    @classmethod
    def create(cls, path: Path | str) -> "Home":
        """Opens the home, making it first if it is absent."""
        home = cls(Path(path).absolute(), uuid.uuid4().hex[:12])
        if not cls.exists(home.path):
            if home.path.is_file():
                raise PolyrecError(f"{home.path} is a file. Name a folder with --home.")
            with home.lock("create"):
                for folder in (home.log_dir, home.models_dir, home.impressions_dir):
                    folder.mkdir(exist_ok=True)
                if not cls.exists(home.path):
                    home.write_marker()
        return cls.open(path)

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / _MARKER).is_file()

    @property
    def log_dir(self) -> Path:
        return self.path / "log"

    @property
    def models_dir(self) -> Path:
        return self.path / "models"

    @property
    def work_dir(self) -> Path:
        """Of the run that holds TRAINING_LOCK."""
        return self.models_dir / ".work"

    @property
    def impressions_dir(self) -> Path:
        return self.path / "impressions"

    @property
    def locks_dir(self) -> Path:
        return self.path / "locks"

    def write_marker(self) -> None:
        """With this release's format, which earlier releases refuse."""
        marker = {"format": FORMAT, "id": self.id, "even_partitions": self.even_partitions}
        write_atomically(self.path / _MARKER, json.dumps(marker).encode())

    def secret(self) -> bytes:
        """The key of the home's keyed hashes, made on first use. A restore brings the backup's, so do not keep it."""
        path = self.path / SECRET
        if not path.exists():
            with self.lock("secret"):
                if not path.exists():
                    write_atomically(path, secrets.token_hex(32).encode())
        return path.read_bytes()

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[None]:
        """Excludes other processes and threads, and ends with its process. It is not re-entrant."""
        lock = FileLock(self.locks_dir / name)
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            raise HomeBusyError(f"Another polyrec run ({name}) is using {self.path}. Wait for it to end.") from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self, name: str) -> bool:
        with suppress(HomeBusyError), self.lock(name, wait=False):
            return False
        return True


def read_versioned(path: Path, known_format: int) -> dict[str, Any]:
    return parse_versioned(path.read_bytes(), path, known_format)


def parse_versioned(text: bytes, path: Path, known_format: int) -> dict[str, Any]:
    """A JSON object with a `format` number, which must not be newer than this release knows."""
    try:
        content = json.loads(text)
        found = int(content.pop("format"))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise PolyrecError(f"{path} is damaged. Delete it and restore a backup with `polyrec restore`.") from None
    if found > known_format:
        raise PolyrecError(newer_format(str(path), found, known_format))
    return content


def newer_format(what: str, found: int, known: int) -> str:
    return f"{what} has format {found}, and this polyrec reads formats up to {known}. Upgrade polyrec."


def flush_to_disk(path: Path) -> None:
    """Makes a file's content, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary name to write to, which becomes `path` if the block succeeds."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        flush_to_disk(temporary)
        temporary.replace(path)
        flush_to_disk(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def publish_folder(staging: Path, final: Path) -> None:
    """`final` appears complete or not at all. Both must be on one file system."""
    for path in (*staging.rglob("*"), staging):
        flush_to_disk(path)
    staging.rename(final)
    flush_to_disk(final.parent)
