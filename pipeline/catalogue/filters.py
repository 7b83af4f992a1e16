"""From a request's filter to tests of items' values."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from polyrec.core.schema.lists import Condition, Filter, Values
from polyrec.core.schema.values import as_number
from polyrec.pipeline.catalogue.attributes import Attributes, value_keys
from polyrec.pipeline.catalogue.codes import ValueTest
from polyrec.pipeline.catalogue.fields import members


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
    return (float(max([-math.inf, *lows])), float(min([math.inf, *highs]))) if lows or highs else None


class Check:
    """An item passes if it has one of the values, or a number within the bounds; or, unless `wanted`, has none."""

    def __init__(self, name: str, rule: Condition | Values, wanted: bool = True) -> None:
        self.name, self.wanted = name, wanted
        self._bounds = rule if isinstance(rule, Condition) else None
        self._keys = value_keys((name, text) for text in ([] if self._bounds else members(name, rule)))
        limits = (rule.gt, rule.gte, rule.lt, rule.lte) if isinstance(rule, Condition) else ()
        self.follows_clock = any(as_number(limit, now=0) < as_number(limit, now=1) for limit in limits)

    def test(self, attributes: Attributes, now: int) -> ValueTest:
        if self._bounds and (bounds := _range(self._bounds, now)):
            return ValueTest(attributes.field(self.name), low=bounds[0], high=bounds[1])
        return attributes.one_of(self.name, self._keys)


def _checks(filter: Filter) -> list[Check]:
    checks = []
    for name, rule in filter.items():
        if not isinstance(rule, Condition):
            checks.append(Check(name, rule))
            continue
        if rule.any_of is not None:
            checks.append(Check(name, rule.any_of))
        if rule.none_of is not None:
            checks.append(Check(name, rule.none_of, wanted=False))
        if _range(rule, 0):
            checks.append(Check(name, rule))
    return checks


class Predicate:
    """True of the items that pass every required filter, no forbidden one and, if any are given, one of `any_of`."""

    def __init__(
        self,
        attributes: Attributes,
        required: Sequence[Filter],
        forbidden: Sequence[Filter] = (),
        any_of: Sequence[Filter] = (),
    ) -> None:
        self._attributes = attributes
        self._required = [check for filter in required for check in _checks(filter)]
        self._forbidden, self._any_of = list(map(_checks, forbidden)), list(map(_checks, any_of))
        self.checks = [check for checks in (self._required, *self._forbidden, *self._any_of) for check in checks]

    def of_rows(self, rows: np.ndarray, now: int) -> np.ndarray:
        return self._evaluate(lambda test: self._attributes.scan_rows(test, rows), len(rows), now)

    def of_snapshot(self, now: int) -> np.ndarray:
        """For every item, as the snapshot has it. A later item has no fields there."""
        return self._evaluate(self._attributes.scan_snapshot, self._attributes.item_count, now)

    def _evaluate(self, scan: Callable[[ValueTest], np.ndarray], size: int, now: int) -> np.ndarray:
        def passing(checks: list[Check]) -> np.ndarray:
            passes = np.ones(size, np.bool_)
            for check in checks:
                hit = scan(check.test(self._attributes, now))
                passes &= hit if check.wanted else ~hit
            return passes

        passes = passing(self._required)
        for checks in self._forbidden:
            passes &= ~passing(checks)
        if self._any_of:
            passes &= functools.reduce(np.logical_or, map(passing, self._any_of))
        return passes
