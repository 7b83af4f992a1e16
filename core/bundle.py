"""A bundle is one model version: an immutable folder whose manifest gives the format and every file's checksum."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from polyrec.core.bundle_upgrade import from_format_1
from polyrec.core.errors import BundleError
from polyrec.core.event_names import DISLIKE, EVENT_WEIGHTS, canonical_type

FORMAT = 2
WIDTH = 64  # of item and interest vectors; an item's last entry is its bias
FACTOR_NAMES = tuple(f"factor_{number}" for number in range(8))  # for NDMF: a vector's leading principal components
MANIFEST = "manifest.json"
REPORT = "report.json"

# How an item's inner products with a user's interests become one score.
Pooling = Literal["max", "mixture", "attention"]


class EventType(BaseModel):
    weight: float
    repeats: bool  # whether users come back to an item after such an event


class RankerInputs(BaseModel):
    """The features in the columns of the ranker's graph, by name."""

    candidates: list[str]
    users: list[str]
    anonymous: bool = True  # whether it has learned to rank for users who have no interests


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
    cutoff: int  # the time of the last events that training read
    horizon: int  # the unit of past events' ages, in seconds
    half_life: int  # in events: how long what is popular stays so
    seconds_per_event: float
    clusters: int  # of categories, for NDMF's k(u)
    event_types: dict[str, EventType]  # "" stands for missing and unknown types
    statistics: list[str]  # the columns of stats.npy
    ranker: RankerInputs | None = None
    blend: dict[str, float] = {}  # weights of features, for a model that had too few events to learn a ranker
    quotas: dict[str, int] = {}  # of the candidate sources, by name; any other brings its most
    suggested_lambda: float = 0.0  # for a list of up to ten
    suggested_lambda_at_50: float = 0.0
    checksums: dict[str, str] = {}

    def event_type(self, name: str) -> EventType:
        """Of any name, as it was sent or stored."""
        ours, unknown = canonical_type(name) or "", self.event_types[""]
        weight = 0 if ours == DISLIKE else EVENT_WEIGHTS.get(ours, unknown.weight)
        return self.event_types.get(ours) or EventType(weight=weight, repeats=unknown.repeats)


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
        return Manifest.model_validate(from_format_1(fields) if fields["format"] == 1 else fields)
    except (OSError, ValueError, KeyError, TypeError, ValidationError):
        raise _damaged(folder, MANIFEST) from None


def verify(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    for name, checksum in manifest.checksums.items():
        if not (folder / name).is_file() or _checksum(folder / name) != checksum:
            raise _damaged(folder, name)
    return manifest
