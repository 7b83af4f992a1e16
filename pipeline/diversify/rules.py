"""Every rule of a request, its own and the saved ones, prepared once for all the requests that share them."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from polyrec.core.schema.lists import Boost, Pin
from polyrec.pipeline.candidates.eligibility import Eligibility, Selection
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.table import keys_of
from polyrec.pipeline.query import Query

# In log-odds. A milder boost reorders what the user's own search finds, and a stronger one gets a search of its own.
STRONG_BOOST = 0.5
NO_BOOSTS = np.zeros(0, np.float32)
_CACHED = 32

Prepared = TypeVar("Prepared")


@dataclass(frozen=True, eq=False, slots=True)
class Rules:
    """As they stand in one second, for one revision of the catalogue."""

    selection: Selection
    eligibility: Eligibility
    boosts: np.ndarray  # what each item gains, or empty
    favoured: Sequence[Selection]  # the items that strong boosts put ahead of others
    pins: np.ndarray  # rows of item and position, the highest first
    pinned_products: np.ndarray
    caps: dict[str, int]


class RuleBook:
    """Gives requests with equal rules the same Rules, so that they share a batch."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._moment: tuple[int, ...] = ()
        self._by_identity: dict[tuple[int, int], tuple[Rules, Query]] = {}
        self._by_content: dict[str, Rules] = {}
        self._by_masks: OrderedDict[tuple, tuple[Any, list[np.ndarray]]] = OrderedDict()
        self._everything = Selection(catalogue)

    def of(self, query: Query, now: int, in_the_past: bool = False) -> Rules:
        if self._moment != (moment := (now, in_the_past, self._catalogue.revision, id(self._catalogue.arrays))):
            self._moment, self._by_identity, self._by_content = moment, {}, {}
        options = query.options
        if query.route == "rank":
            return self._prepare(query, now, in_the_past)
        if not (found := self._by_identity.get((id(options), id(query.rules)))):
            content = repr((options.filter, options.boost, options.pin, options.max_per, id(query.rules)))
            rules = self._by_content.get(content) or self._prepare(query, now, in_the_past)
            if len(self._by_identity) > _CACHED:
                self._by_identity, self._by_content = {}, {}
            # Holding the query keeps other objects from taking over its ids.
            found = self._by_identity[id(options), id(query.rules)] = rules, query
            self._by_content[content] = rules
        return found[0]

    def _prepare(self, query: Query, now: int, in_the_past: bool) -> Rules:
        catalogue, options = self._catalogue, query.options
        selection = self._selection(query, now)
        boosts = [*options.boost, *(rule.boost for rule in query.rules if rule.boost)]
        pins = _pin_rows([*options.pin, *(rule.pin for rule in query.rules if rule.pin)], catalogue)
        return Rules(
            selection,
            selection.eligibility(now, in_the_past),
            *(self._boosts(boosts, selection, now) if boosts else (NO_BOOSTS, ())),
            pins,
            catalogue.arrays.product_of[pins[:, 0]],
            options.max_per,
        )

    def _selection(self, query: Query, now: int) -> Selection:
        catalogue = self._catalogue
        hidden = [rule.hide for rule in query.rules if rule.hide]
        selection = self._everything
        if query.options.filter or hidden:
            allowed = catalogue.matches([query.options.filter], hidden, now).passes
            selection = self._cached((), [allowed], lambda: Selection(catalogue, allowed))
        if query.route == "rank":
            rows, given = catalogue.rows_of(keys_of(query.options.item_ids)), np.zeros(catalogue.item_count, np.bool_)
            given[rows[rows >= 0]] = True
            selection = selection.within(given)
        return selection

    def _boosts(self, boosts: list[Boost], selection: Selection, now: int) -> tuple[np.ndarray, list[Selection]]:
        masks = [self._catalogue.matching(boost.filter, now) for boost in boosts]

        def prepare() -> tuple[np.ndarray, list[Selection]]:
            gains = np.zeros(self._catalogue.item_count, np.float32)
            for boost, mask in zip(boosts, masks, strict=True):
                gains += mask * np.float32(boost.by)
            allowed = gains[selection.allowed] if selection.filtered else gains
            low, high = allowed.min(initial=np.inf), allowed.max(initial=-np.inf)
            # However many boosts there are, three searches at most: the most lifted, the lifted, and the not lowered.
            bars = {bar for bar in (high - STRONG_BOOST, STRONG_BOOST, -STRONG_BOOST) if low < bar <= high}
            return gains, [selection.within(gains >= bar) for bar in sorted(bars)]

        return self._cached((selection, self._catalogue.item_count, *(boost.by for boost in boosts)), masks, prepare)

    def _cached(self, key: tuple, masks: list[np.ndarray], prepare: Callable[[], Prepared]) -> Prepared:
        """A filter's mask stays the same object until it changes. Holding it keeps its id from being reused."""
        key = (*key, *map(id, masks))
        self._by_masks[key] = entry = self._by_masks.pop(key, None) or (prepare(), masks)
        if len(self._by_masks) > _CACHED:
            self._by_masks.popitem(last=False)
        return entry[0]


def _pin_rows(pins: list[Pin], catalogue: Catalogue) -> np.ndarray:
    rows = [(catalogue.row_of(pin.item_id), pin.position) for pin in sorted(pins, key=lambda pin: pin.position)]
    return np.array([row for row in rows if row[0] >= 0], np.int64).reshape(-1, 2)
