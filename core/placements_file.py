"""The home's placements.json."""

import json
from functools import lru_cache

from pydantic import BaseModel, Field, ValidationError

from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home, read_versioned, write_atomically
from polyrec.core.schema.placements import MAX_PLACEMENTS, Placement

PLACEMENTS_FILE = "placements.json"
_FORMAT = 1
_LOCK = "placements"


class EditConflictError(PolyrecError):
    """The placement has changed since the caller read it."""


class UnknownPlacementError(PolyrecError):
    """No placement has this name."""


class _Contents(BaseModel):
    format: int = Field(_FORMAT, le=_FORMAT)
    revision: int = 0  # the last one given out, so that a name that is removed and saved again repeats none
    placements: list[Placement] = []


_NOTHING = _Contents()


def read_placements(home: Home) -> list[Placement]:
    """By name. It is the same list for as long as the file stays the same; do not change it."""
    return _read(home).placements


def save_placement(home: Home, new: Placement) -> Placement:
    """Saving what is there already changes nothing, so that a retry is no conflict."""
    with home.lock(_LOCK):
        contents = _read(home)
        by_name = {placement.name: placement for placement in contents.placements}
        old = by_name.get(new.name)
        if old and old.as_json() == new.as_json() | {"revision": old.revision}:
            return old
        _check_revision(old, new.revision)
        if not old and len(by_name) >= MAX_PLACEMENTS:
            raise PolyrecError(f"There are {MAX_PLACEMENTS} placements already. Remove one that is not in use.")
        by_name[new.name] = new.model_copy(update={"revision": contents.revision + 1})
        _write(home, contents.revision + 1, by_name)
    return by_name[new.name]


def remove_placement(home: Home, name: str, revision: int | None = None) -> None:
    with home.lock(_LOCK):
        contents = _read(home)
        by_name = {placement.name: placement for placement in contents.placements}
        if name not in by_name:
            raise UnknownPlacementError("No placement has this name. GET /placements lists them.")
        _check_revision(by_name.pop(name), revision)
        _write(home, contents.revision, by_name)


def _check_revision(saved: Placement | None, expected: int | None) -> None:
    if expected is None or expected == (saved.revision if saved else 0):
        return
    if saved is None:
        raise EditConflictError("Someone removed this placement after you read it. Save it as a new one to restore it.")
    if not expected:
        raise EditConflictError("A placement has this name already. Edit that one, or choose another name.")
    raise EditConflictError("Someone changed this placement after you read it. Read it again, and repeat your change.")


def _read(home: Home) -> _Contents:
    path = home.path / PLACEMENTS_FILE
    try:
        return _parsed(path.read_bytes())
    except FileNotFoundError:
        return _NOTHING
    except ValidationError:
        read_versioned(path, _FORMAT)  # names a newer format as the cause
        raise PolyrecError(f"{path} is damaged. Restore it from a backup, or remove it.") from None


@lru_cache(maxsize=1)  # workers read the file twice a second, and it seldom changes
def _parsed(contents: bytes) -> _Contents:
    return _Contents.model_validate_json(contents)


def _write(home: Home, revision: int, by_name: dict[str, Placement]) -> None:
    placements = [by_name[name].as_json() for name in sorted(by_name)]
    contents = {"format": _FORMAT, "revision": revision, "placements": placements}
    write_atomically(home.path / PLACEMENTS_FILE, json.dumps(contents).encode())
