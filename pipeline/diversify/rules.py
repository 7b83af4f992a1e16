"""Every rule of a request, its own and the saved ones, prepared once for all the requests that share them.

Only the first few boosts and caps get an array over the whole catalogue. The others are tested on the candidates.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from polyrec.core.schema.lists import Filter
from polyrec.pipeline.candidates.eligibility import Selection
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.table import keys_of
from polyrec.pipeline.query import Query

# In log-odds. A milder boost reorders what the user's own search finds, and a stronger one gets a search of its own.
STRONG_BOOST = 0.5
_BOOST_MASKS, _CAP_COLUMNS = 4, 1
_CACHED = 256
_NO_PINS = np.zeros((0, 2), np.int64)


class Rules:
    """As they stand in one second, for one revision of the catalogue."""

    def __init__(self, catalogue: Catalogue, query: Query, now: int, in_the_past: bool, given: np.ndarray | None):
        self._catalogue, self._now, self._filter = catalogue, now, query.options.filter
        self._hides = [rule.hide for rule in query.rules if rule.hide]
        matches = catalogue.matches([self._filter], self._hides, now) if self._filter or self._hides else None
        self.selection = Selection(catalogue, matches, given)
        self.eligibility = self.selection.eligibility(now, in_the_past)
        self.boosts = [*query.options.boost, *(rule.boost for rule in query.rules if rule.boost)]
        self.caps = query.options.max_per

        pins = [*query.options.pin, *(rule.pin for rule in query.rules if rule.pin)]
        self.asked_pins, self.pins = sorted(pins, key=lambda pin: pin.position), _NO_PINS
        if pins:  # as rows of item, which may be -1, and position
            rows = catalogue.rows_of(keys_of(pin.item_id for pin in self.asked_pins))
            self.pins = np.column_stack([rows, [pin.position for pin in self.asked_pins]])
        self.pinned_products = catalogue.arrays.product_of[self.pins[self.pins[:, 0] >= 0, 0]]

    def gains(self, items: np.ndarray) -> np.ndarray:
        """What the boosts add to these items' scores."""
        gains = np.zeros(len(items), np.float32)
        for boost, mask in zip(self.boosts, self._masks, strict=False):
            gains += mask.take(items) * np.float32(boost.by)
        for boost in self.boosts[len(self._masks) :]:
            gains += self._catalogue.passing(boost.filter, items, self._now) * np.float32(boost.by)
        return gains

    def codes(self, field: str, items: np.ndarray) -> np.ndarray:
        """For one of the caps, a code for each item's value, or -1."""
        return self._columns[field].take(items) if field in self._columns else self._catalogue.value_codes(field, items)

    @cached_property
    def favoured(self) -> Sequence[Selection]:
        """However many strong boosts there are, three selections at most: the most lifted, lifted, and not lowered."""
        if self.selection.given is not None:
            return []
        lifts = sorted((boost for boost in self.boosts if boost.by >= STRONG_BOOST), key=lambda boost: -boost.by)
        drops = [boost for boost in self.boosts if boost.by <= -STRONG_BOOST]
        selections = [self._within([], [drop.filter for drop in drops])] if drops else []
        if lifts:
            outweighed = [drop.filter for drop in drops if drop.by <= -lifts[0].by]
            selections.append(self._within([lifts[0].filter], outweighed))
            if len(lifts) > 1:
                selections.append(self._within([lift.filter for lift in lifts[1:]], outweighed))
        return [selection for selection in selections if 0 < selection.size < self.selection.size]

    def _within(self, any_of: list[Filter], none_of: list[Filter]) -> Selection:
        matches = self._catalogue.matches([self._filter], self._hides + none_of, self._now, any_of)
        return Selection(self._catalogue, matches)

    @cached_property
    def _masks(self) -> list[np.ndarray]:
        return [self._catalogue.matching(boost.filter, self._now) for boost in self.boosts[:_BOOST_MASKS]]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {field: self._catalogue.code_column(field) for field in list(self.caps)[:_CAP_COLUMNS]}


class RuleBook:
    """Gives requests with equal rules the same Rules, so that they share a batch."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._moment = catalogue, (0, False, 0, 0)
        self._by_identity: dict[tuple[int, int], tuple[Rules, Query]] = {}
        self._by_content: dict[str, Rules] = {}

    def move_to(self, now: int, in_the_past: bool) -> None:
        moment = now, in_the_past, self._catalogue.revision, id(self._catalogue.arrays)
        if moment != self._moment or len(self._by_identity) > _CACHED:
            self._moment, self._by_identity, self._by_content = moment, {}, {}

    def of(self, query: Query, given: np.ndarray | None = None) -> Rules:
        """`given` are the only items that the list may hold. Such a request shares its rules with no other."""
        if given is not None:
            return Rules(self._catalogue, query, *self._moment[:2], given)
        options = query.options
        if not (found := self._by_identity.get((id(options), id(query.rules)))):
            content = repr((options.filter, options.boost, options.pin, options.max_per, id(query.rules)))
            rules = self._by_content.get(content) or Rules(self._catalogue, query, *self._moment[:2], None)
            # Holding the query keeps other objects from taking over its ids.
            found = self._by_identity[id(options), id(query.rules)] = rules, query
            self._by_content[content] = rules
        return found[0]
