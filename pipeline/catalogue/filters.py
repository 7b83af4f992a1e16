"""From a request's filter to the items that pass it."""

import math
from collections import OrderedDict
from collections.abc import Iterator

import numpy as np

from polyrec.core.schema.lists import Condition, Filter
from polyrec.core.schema.values import as_number
from polyrec.pipeline.catalogue.attributes import Attributes, ValueTest
from polyrec.pipeline.catalogue.growing import with_room

CACHED_FILTERS = 16  # at one byte per item each


def _range(condition: Condition, now: int) -> tuple[float, float] | None:
    """The lowest and the highest number that pass, if the condition has a bound."""
    lows, highs = [], []
    if condition.gte is not None:
        lows.append(as_number(condition.gte, now))
    if condition.gt is not None:
        lows.append(math.nextafter(as_number(condition.gt, now), math.inf))
    if condition.lte is not None:
        highs.append(as_number(condition.lte, now))
    if condition.lt is not None:
        highs.append(math.nextafter(as_number(condition.lt, now), -math.inf))
    return (max([-math.inf, *lows]), min([math.inf, *highs])) if lows or highs else None


def _resolve(filter: Filter, now: int) -> list[tuple]:
    """For each field: its name, the values it must have one of, those it must not have, and its range."""
    return [
        (name, rule.any_of, rule.none_of, _range(rule, now))
        if isinstance(rule, Condition)
        else (name, rule, None, None)
        for name, rule in filter.items()
    ]


class FilterCache:
    """The masks of recent filters. After a change, a mask is copied and only the changed items are tested again."""

    def __init__(self, attributes: Attributes, item_count: int) -> None:
        self._attributes = attributes
        self._masks: OrderedDict[str, tuple[np.ndarray, int]] = OrderedDict()  # with the edit that each reflects
        self._edit = 0
        self._edited_at = np.zeros(item_count, np.uint32)  # 0 while an item is as the snapshot has it

    def note_edit(self, rows: np.ndarray, item_count: int) -> None:
        self._edit += 1
        self._edited_at = with_room(self._edited_at, item_count)
        self._edited_at[rows] = self._edit

    def matching(self, filter: Filter, now: int, item_count: int) -> np.ndarray:
        conditions = _resolve(filter, now)
        key = repr(conditions)  # unlike a tuple, this tells true from 1
        mask, edit = self._masks.pop(key, (None, 0))
        if mask is None or edit != self._edit:
            mask = self._evaluate(conditions, mask, edit, item_count)
        self._masks[key] = mask, self._edit
        if len(self._masks) > CACHED_FILTERS:
            self._masks.popitem(last=False)
        return mask

    def _evaluate(self, conditions: list[tuple], earlier: np.ndarray | None, edit: int, item_count: int) -> np.ndarray:
        mask = np.ones(item_count, np.bool_)
        edited = np.flatnonzero(self._edited_at > edit) if self._edit else np.zeros(0, np.int64)
        edited_pass = np.ones(len(edited), np.bool_)
        for test, expected in self._tests(conditions):
            edited_pass &= self._attributes.scan_rows(test, edited) == expected
            if earlier is None:
                hit = self._attributes.scan_snapshot(test, item_count)
                mask &= hit if expected else ~hit
        if earlier is not None:
            mask[: len(earlier)] = earlier
        mask[edited] = edited_pass
        return mask

    def _tests(self, conditions: list[tuple]) -> Iterator[tuple[ValueTest, bool]]:
        """Each test, and whether an item needs a value that passes it or must have none."""
        for name, any_of, none_of, bounds in conditions:
            if any_of is not None:
                yield self._attributes.equal_to(name, any_of), True
            if none_of is not None:
                yield self._attributes.equal_to(name, none_of), False
            if bounds is not None:
                yield self._attributes.between(name, *bounds), True
