"""A bundle opened for serving: its catalogue, its tables of products and its index, all kept in step."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyrec.core.bundle import verify
from polyrec.core.records import ItemChanges
from polyrec.index.shards import Shards
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.growing import load_shared, with_room
from polyrec.pipeline.content.vectors import ContentModel
from polyrec.pipeline.rank.layout import STAT_FACTORS, STAT_RARITY


class Tables(NamedTuple):
    """What the model knows of each product. Arrays may be longer than the catalogue."""

    vectors: np.ndarray
    stats: np.ndarray  # see layout.py
    trained: np.ndarray  # whether the vector comes from events and not from content
    indexed: np.ndarray
    link_ends: np.ndarray  # product p's neighbours are linked[link_ends[p, 0] : link_ends[p, 1]]
    linked: np.ndarray
    link_weights: np.ndarray  # a column for each of layout.LINKS
    segment_lifts: np.ndarray  # [attribute tokens, favourites]: the log of how much more such users choose it
    basis: np.ndarray  # vector @ basis gives NDMF's factors


PER_PRODUCT = ("vectors", "stats", "trained", "indexed", "link_ends")


class Scratch(NamedTuple):
    """Zeroed arrays that a kernel borrows for one request and hands back zeroed."""

    taken: np.ndarray
    votes: np.ndarray
    slots: np.ndarray
    affinity: np.ndarray


class Model:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = verify(folder)
        self.catalogue = Catalogue(folder / "catalogue")
        self.tables = Tables(*(load_shared(folder / f"{name}.npy") for name in Tables._fields))
        self.shards = Shards(folder / "index")
        self._content = ContentModel.load(folder)
        self._typical_stats = np.load(folder / "typical_stats.npy")
        self.scratch = self._new_scratch()

    def apply(self, changes: ItemChanges) -> None:
        catalogue, known = self.catalogue, self.catalogue.product_count
        changed, relisted = catalogue.apply(changes)
        count = catalogue.product_count
        if count > len(self.tables.vectors):
            self.tables = self.tables._replace(**{n: with_room(getattr(self.tables, n), count) for n in PER_PRODUCT})
        if count > len(self.scratch.taken) or catalogue.category_count > len(self.scratch.affinity):
            self.scratch = self._new_scratch()

        tables = self.tables
        tables.stats[known:count] = self._typical_stats
        if len(untrained := changed[~tables.trained[changed]]):
            tables.vectors[untrained] = self._content.vectors(catalogue, untrained)
            tables.stats[untrained, STAT_FACTORS:STAT_RARITY] = tables.vectors[untrained] @ tables.basis
            tables.indexed[untrained] = False
        if len(missing := relisted[~tables.indexed[relisted]]):
            self.shards.add(missing, tables.vectors[missing])
            tables.indexed[missing] = True

    def _new_scratch(self) -> Scratch:
        size, categories = len(self.tables.vectors), 2 * self.catalogue.category_count + 64
        return Scratch(
            np.zeros(size, np.bool_),
            np.zeros(size, np.float32),
            np.zeros(size, np.int32),
            np.zeros((categories, 3), np.float32),
        )
