"""A bundle opened for serving: its catalogue, tables, index and live state, all kept in step."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyrec.core.bundle import FACTOR_NAMES, verify
from polyrec.core.records import ItemChanges
from polyrec.index.shards import Shards
from polyrec.pipeline.bundle.baskets import Baskets, Links, load_baskets
from polyrec.pipeline.bundle.new_items import NewItems
from polyrec.pipeline.bundle.vocabulary import Vocabularies
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.growing import load_shared, with_room
from polyrec.pipeline.content.content import Content
from polyrec.pipeline.live.counting import LiveEvents
from polyrec.pipeline.live.popularity import Popularity
from polyrec.pipeline.live.state import FOLDER, LiveState


class Tables(NamedTuple):
    """What training found out about each product. Arrays may be longer than the catalogue."""

    vectors: np.ndarray
    stats: np.ndarray  # the manifest names the columns
    trained: np.ndarray  # whether the vector comes from events and not from content
    indexed: np.ndarray
    link_ends: np.ndarray  # product p's neighbours are linked[link_ends[p, 0] : link_ends[p, 1]]
    linked: np.ndarray
    link_weights: np.ndarray  # a column for each of LINKS
    segment_lifts: np.ndarray  # [attribute tokens, favourites]: the log of how much more such users choose it
    basis: np.ndarray  # vector @ basis gives NDMF's factors


PER_PRODUCT = ("vectors", "stats", "trained", "indexed", "link_ends")
# A link to a neighbour has a weight for each: it comes soon after, shortly before, or in the same stretch of history.
LINKS = ("after", "before", "around")
MOST_LINKS = 300  # of one product


class Scratch(NamedTuple):
    """Zeroed arrays that a kernel borrows for one request and hands back zeroed."""

    votes: np.ndarray  # per product
    slots: np.ndarray  # per product
    affinity: np.ndarray  # per group


class Model:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = manifest = verify(folder)
        self.catalogue = Catalogue(folder / "catalogue")
        self.tables = Tables(*(load_shared(folder / f"{name}.npy") for name in Tables._fields))
        self.stat_columns = {name: column for column, name in enumerate(manifest.statistics)}
        self.vocabularies = Vocabularies.load(folder)
        self.shards = Shards(folder / "index")
        self.content = Content(folder, self.catalogue)
        self._typical_stats = np.load(folder / "typical_stats.npy")
        self.scratch = self._new_scratch()
        self.content.load_kernels(self.scratch.votes)

        self.log_position = manifest.log_mark  # up to which the live state has counted
        self.popularity = Popularity(folder)
        self.live = LiveState(manifest, len(self.tables.vectors), self.vocabularies.context.size)
        if (folder / FOLDER).exists():
            self.live.load(folder)
        else:
            self.live.assume_steady(self.popularity.trained_counts)
        self._refresh_popularity()
        self.new_items = NewItems(self.catalogue, self.live)
        self._baskets = load_baskets(folder)

    @property
    def groups(self) -> np.ndarray:
        """The category or topic of each item, or -1."""
        return self.content.groups.of_item

    @property
    def links(self) -> Links:
        return Links(self.tables.link_ends, self.tables.linked, self.tables.link_weights)

    @property
    def baskets(self) -> Baskets:
        """A bundle that has none makes do with its links."""
        if not self._baskets:
            return Baskets(self.links, bought=False)
        links = self._baskets.links._replace(ends=with_room(self._baskets.links.ends, self.catalogue.product_count))
        self._baskets = self._baskets._replace(links=links)
        return self._baskets

    def apply(self, changes: ItemChanges) -> None:
        catalogue, known = self.catalogue, self.catalogue.product_count
        changed, relisted = catalogue.apply(changes)
        count = catalogue.product_count
        self.new_items.catalogue_changed()
        if count > len(self.tables.vectors):
            self.tables = self.tables._replace(**{n: with_room(getattr(self.tables, n), count) for n in PER_PRODUCT})
            self.live.make_room(len(self.tables.vectors))
            self._refresh_popularity()
        if count > len(self.scratch.slots) or self.content.groups.count > len(self.scratch.affinity):
            self.scratch = self._new_scratch()

        tables = self.tables
        tables.stats[known:count] = self._typical_stats
        if len(untrained := self.content.update(changed, tables.vectors, tables.trained, self.scratch.votes)):
            factors = np.array([self.stat_columns[name] for name in FACTOR_NAMES])
            tables.stats[np.ix_(untrained, factors)] = tables.vectors[untrained] @ tables.basis
            tables.indexed[untrained] = False
        if len(missing := relisted[~tables.indexed[relisted]]):
            self.shards.add(missing, tables.vectors[missing])
            tables.indexed[missing] = True

    def count(self, events: LiveEvents) -> None:
        self.live.count(events, self.catalogue.arrays.product_keys)
        self._refresh_popularity()

    def _refresh_popularity(self) -> None:
        self.popularity.refresh(self.live, self.catalogue.arrays.product_keys)

    def _new_scratch(self) -> Scratch:
        size, categories = len(self.tables.vectors), 2 * self.content.groups.count + 64
        return Scratch(np.zeros(size, np.float32), np.zeros(size, np.int32), np.zeros((categories, 3), np.float32))
