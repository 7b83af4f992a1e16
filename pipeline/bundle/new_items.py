"""The products that joined the catalogue after its first load, and have yet to have their chance."""

import time
from collections import Counter

import numpy as np

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.growing import with_room
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.live.counts import LEVELS
from polyrec.pipeline.live.state import LiveState

ENOUGH_SHOWINGS = 200
ENOUGH_PEOPLE = 10  # who chose it; from then on the ranker knows it by its counts
_MOST_WAITING = 8192  # the others have their turn after these


class NewItems:
    def __init__(self, catalogue: Catalogue, live: LiveState) -> None:
        self._catalogue, self._live = catalogue, live
        self._shown = np.zeros(0, np.int32)  # per item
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
        self._shown, self._waiting = with_room(self._shown, self._catalogue.item_count), None
        self._shown[rows[rows >= 0]] = times_shown[rows >= 0]

    def _find_waiting(self) -> np.ndarray:
        arrays, people = self._catalogue.arrays, self._live.counts.people
        self._shown = with_room(self._shown, self._catalogue.item_count)
        items = arrays.is_new, arrays.next_variant, arrays.listed_until, self._shown
        products = _newest_waiting(
            arrays.first_variant[: self._catalogue.product_count], *items, people, int(time.time())
        )
        return products[np.argsort(arrays.product_keys[products])]


@kernel
def _newest_waiting(
    first_variant: np.ndarray,
    is_new: np.ndarray,
    next_variant: np.ndarray,
    listed_until: np.ndarray,
    shown: np.ndarray,
    people: np.ndarray,
    now: int,
) -> np.ndarray:
    """A product is new if all its variants are: a further size makes none, nor does an old item in a new group."""
    found, size = np.empty(_MOST_WAITING, np.int32), 0
    for product in range(len(first_variant) - 1, -1, -1):
        item, showings, on_sale = first_variant[product], 0, False
        if item < 0 or not is_new[item] or people[product, LEVELS - 1] >= ENOUGH_PEOPLE:
            continue
        while item >= 0 and is_new[item]:
            showings, on_sale, item = showings + shown[item], on_sale or now < listed_until[item], next_variant[item]
        if item < 0 and on_sale and showings < ENOUGH_SHOWINGS:
            found[size], size = product, size + 1
            if size == _MOST_WAITING:
                break
    return found[:size]
