"""A bundle is one model version: an immutable folder whose manifest gives the format and every file's checksum."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from polyrec.core.errors import BundleError

FORMAT = 1
WIDTH = 64  # of item and interest vectors; an item's last entry is its bias
MANIFEST = "manifest.json"
REPORT = "report.json"

# How an item's inner products with a user's interests become one score.
Pooling = Literal["max", "mixture", "attention"]


class EventType(BaseModel):
    weight: float
    repeats: bool  # whether users come back to an item after such an event


class Manifest(BaseModel):
    format: int = FORMAT
    version: str
    created_at: float
    log_mark: int  # the last log position that training read
    encoder: str
    pooling: Pooling
    interests_per_level: int
    window: int  # how many recent events the encoder reads
    products: int
    items: int
    cutoff: int  # time features count back from here
    horizon: int  # their unit, in seconds
    clusters: int  # of categories, for NDMF's k(u)
    follows_time: bool  # whether the moment decides much, so that popular items deserve more of the candidates
    event_types: dict[str, EventType]  # "" stands for missing and unknown types
    effort: float = 1.0  # scales the number of candidates
    suggested_lambda: float = 0.0
    checksums: dict[str, str] = {}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1))


def seal(folder: Path, manifest: Manifest) -> None:
    """Writes the manifest with the checksums of the files as they are now."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST)
    checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in files}
    write_manifest(folder, manifest.model_copy(update={"checksums": checksums}))


def _damaged(folder: Path, name: str) -> BundleError:
    return BundleError(f"Model {folder.name} is damaged: {name} is missing or changed. Roll back, or train again.")


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise BundleError(
                f"Model {folder.name} has format {fields['format']}, and this polyrec reads up to {FORMAT}. "
                "Upgrade polyrec, or train again."
            )
        return Manifest.model_validate(fields)
    except (OSError, ValueError, KeyError, TypeError, ValidationError):
        raise _damaged(folder, MANIFEST) from None


def verify(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    for name, checksum in manifest.checksums.items():
        if not (folder / name).is_file() or _checksum(folder / name) != checksum:
            raise _damaged(folder, name)
    return manifest
