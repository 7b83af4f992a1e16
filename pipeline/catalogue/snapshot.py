"""The catalogue as a bundle holds it."""

from pathlib import Path

from polyrec.core.records import ItemChanges
from polyrec.pipeline.catalogue.catalogue import Catalogue


def write_snapshot(folder: Path, changes: ItemChanges) -> None:
    """Writes what Catalogue(folder) opens. Items, and products, get their rows in the order of the records."""
    catalogue = Catalogue()
    catalogue.apply(changes)
    folder.mkdir(parents=True, exist_ok=True)
    catalogue.save(folder)
