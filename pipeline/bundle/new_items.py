"""The products that joined the catalogue after its first load, and have yet to have their chance."""

from collections import Counter

import numpy as np

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.live.counts import LEVELS
from polyrec.pipeline.live.state import LiveState

ENOUGH_SHOWINGS = 200
ENOUGH_PEOPLE = 10  # who chose it; from then on the ranker knows it by its counts


class NewItems:
    def __init__(self, catalogue: Catalogue, live: LiveState) -> None:
        self._catalogue, self._live = catalogue, live
        self._shown_rows = self._times_shown = np.zeros(0, np.int64)
        self._waiting: np.ndarray | None = None
        self.own_showings: Counter[int] | None = None  # by item key, where no impressions are kept

    @property
    def waiting(self) -> np.ndarray:
        """In the order of their keys, since workers may number new products differently."""
        if self._waiting is None:
            self._waiting = self._find_waiting()
        return self._waiting

    def catalogue_changed(self) -> None:
        self._waiting = None

    def take_showings(self, rows: np.ndarray, times_shown: np.ndarray) -> None:
        if self.own_showings:
            rows, counts = (np.fromiter(each, np.uint64) for each in (self.own_showings, self.own_showings.values()))
            rows, times_shown = self._catalogue.rows_of(rows), counts.astype(np.int64)
        self._shown_rows, self._times_shown, self._waiting = rows[rows >= 0], times_shown[rows >= 0], None

    def _find_waiting(self) -> np.ndarray:
        arrays, rows = self._catalogue.arrays, self._catalogue.new_item_rows()
        products = np.unique(arrays.product_of[rows[arrays.listed_until[rows] > 0]])
        shown, places = np.unique(arrays.product_of[self._shown_rows], return_inverse=True)
        had_it = np.isin(products, shown[np.bincount(places, self._times_shown) >= ENOUGH_SHOWINGS])
        had_it |= self._live.counts.people[products, LEVELS - 1] >= ENOUGH_PEOPLE
        products = products[arrays.is_new[arrays.first_variant[products]] & ~had_it]  # a new size is no new product
        return products[np.argsort(arrays.product_keys[products])]
