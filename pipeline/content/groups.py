"""The groups that lambda spreads a list over: an item's category or, where that is missing or too coarse, a topic."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.growing import with_room
from polyrec.pipeline.content.vectors import WordNeighbours
from polyrec.pipeline.kernel import kernel

_FILE = "topics.npz"
_CENTRE_WEIGHT = 0.5  # beside the neighbours' votes, which add up to 1 at most


class Topics(NamedTuple):
    names: np.ndarray  # empty texts where products have no words to name them by
    centres: np.ndarray  # the direction of each topic's vectors
    of_product: np.ndarray
    replaced: np.ndarray  # the codes of the categories that give way to topics; -1 stands for having none

    def save(self, folder: Path) -> None:
        np.savez(folder / _FILE, **self._asdict())

    @classmethod
    def load(cls, folder: Path) -> "Topics":
        if not (folder / _FILE).exists():
            return NO_TOPICS
        with np.load(folder / _FILE) as arrays:
            return cls(**arrays)


NO_TOPICS = Topics(np.zeros(0, str), np.zeros((0, WIDTH - 1), np.float32), np.zeros(0, np.int8), np.zeros(0, np.int32))


@kernel
def _regroup(
    products: np.ndarray, topic_of: np.ndarray, replaced: np.ndarray, topic_count: int, items: tuple[np.ndarray, ...]
) -> None:
    first_variant, next_variant, category, groups = items
    for product in products:
        item = first_variant[product]
        while item >= 0:
            groups[item] = topic_count + category[item] if category[item] >= 0 else -1
            for code in replaced:
                if code == category[item]:
                    groups[item] = topic_of[product]
            item = next_variant[item]


class Groups:
    """Topics have the first codes, and the categories follow in their own order."""

    def __init__(self, catalogue: Catalogue, topics: Topics) -> None:
        self._catalogue, self.topics = catalogue, topics
        self._of_item = np.zeros(0, np.int32)
        if len(topics.names):
            self._regroup(np.arange(catalogue.product_count))

    @property
    def count(self) -> int:
        return len(self.topics.names) + self._catalogue.category_count

    @property
    def of_item(self) -> np.ndarray:
        """int32; -1 for none. It may be longer than the catalogue. Fetch it anew after a change."""
        return self._of_item if len(self.topics.names) else self._catalogue.arrays.category

    def name(self, code: int) -> str:
        """Fit to show a shopper. Empty for -1, and for a topic whose products have no words."""
        if code >= len(self.topics.names):
            return self._catalogue.category_name(code - len(self.topics.names))
        return str(self.topics.names[code]) if code >= 0 else ""

    def update(self, changed: np.ndarray, neighbours: WordNeighbours, vectors: np.ndarray) -> None:
        """Regroups the changed products. Those whose neighbours are given get their topics anew."""
        if not len(self.topics.names):
            return
        topic_of = with_room(self.topics.of_product, self._catalogue.product_count)
        scores = _CENTRE_WEIGHT * vectors[neighbours.of, :-1] @ self.topics.centres.T
        np.add.at(scores, (np.arange(len(scores))[:, None], topic_of[neighbours.products]), neighbours.weights)
        topic_of[neighbours.of] = scores.argmax(1)
        self.topics = self.topics._replace(of_product=topic_of)
        self._regroup(changed)

    def _regroup(self, products: np.ndarray) -> None:
        arrays, topics = self._catalogue.arrays, self.topics
        self._of_item = with_room(self._of_item, self._catalogue.item_count)
        items = arrays.first_variant, arrays.next_variant, arrays.category, self._of_item
        _regroup(products.astype(np.int64), topics.of_product, topics.replaced, len(topics.names), items)
