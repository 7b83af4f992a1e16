"""The catalogue as a bundle holds it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from polyrec.core.records import ItemChanges
from polyrec.pipeline.catalogue.catalogue import BATCH, Catalogue


def write_snapshot(folder: Path, changes: ItemChanges) -> None:
    """Writes what Catalogue(folder) opens. Items, and products, get their rows in the order of the records."""
    Catalogue.write(folder, [changes])


def stream_snapshot(folder: Path, items_since: Callable[[int, int], ItemChanges], earlier: Path | None = None) -> None:
    """The same from a store's `items_since`, a page at a time. Of the records' text, only that page is in memory."""

    def pages() -> Iterator[ItemChanges]:
        revision = 0
        while True:
            yield (page := items_since(revision, BATCH))
            if page.revision <= revision:
                return
            revision = page.revision

    Catalogue.write(folder, pages(), earlier)
