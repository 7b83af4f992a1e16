"""The catalogue as a bundle holds it."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from polyrec.core.records import ItemChanges
from polyrec.pipeline.catalogue.growing import Columns
from polyrec.pipeline.catalogue.ragged import Ragged
from polyrec.pipeline.catalogue.stored import BATCH, LAYOUT, STATE_FILE, StoredItems


def write_snapshot(folder: Path, pages: Iterable[ItemChanges], earlier: Path | None = None) -> None:
    """Writes what Catalogue(folder) opens. Items, and products, get their rows in the order of the records.

    Only one page of their text is in memory. An item is new if the `earlier` snapshot lacks it or has it as new.
    """
    folder.mkdir(parents=True, exist_ok=True)
    items = StoredItems(spool=folder)
    for page in pages:
        items.apply(page)
    items.save(folder, _first_load(earlier) if earlier else None)


def stream_snapshot(folder: Path, items_since: Callable[[int, int], ItemChanges], earlier: Path | None = None) -> None:
    """The same from a store's `items_since`."""

    def pages() -> Iterator[ItemChanges]:
        revision = 0
        while True:
            yield (page := items_since(revision, BATCH))
            if page.revision <= revision:
                return
            revision = page.revision

    write_snapshot(folder, pages(), earlier)


@contextmanager
def in_current_layout(folder: Path | None) -> Iterator[Path | None]:
    """An older snapshot is written anew from its records, in the same rows. What is mapped from it outlives it."""
    if folder is None or (state := json.loads((folder / STATE_FILE).read_text())).get("layout") == LAYOUT:
        yield folder
        return
    records = Ragged(folder, "records")
    batches = (range(at, min(at + BATCH, len(records))) for at in range(0, len(records) + 1, BATCH))
    pages = (
        ItemChanges(state["revision"], [records[row] for row in rows], bool(state["imported"])) for rows in batches
    )
    with tempfile.TemporaryDirectory() as scratch:
        write_snapshot(Path(scratch), pages)
        yield Path(scratch)


def _first_load(snapshot: Path) -> np.ndarray:
    """The keys of the snapshot's items that are not new. The first layout marks none as new."""
    items, marks = Columns(snapshot, "items", key=np.uint64), snapshot / "items.is_new.npy"
    keys = items["key"][: items.count]
    return keys[~np.load(marks)[: items.count]] if marks.exists() else keys
