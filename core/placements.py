"""What a list takes from the request, the user's variant and the saved placements, in that order of precedence."""

import weakref
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from pydantic import BaseModel

from polyrec.core.field_uses import field_uses
from polyrec.core.schema.batch import ListBody
from polyrec.core.schema.lists import DEFAULT_N, NO_OPTIONS, Kind, ListOptions
from polyrec.core.schema.placements import EVERY_LIST, Placement
from polyrec.core.schema.rules import Rule

# The other fields do not shape the list, so requests that differ only in them share one object of options.
_SHAPING = frozenset(ListOptions.model_fields) - {"placement", "preview", "user_token"}


class VariantDefaults(Protocol):
    """Hashable, and the same object for all the users of a variant."""

    @property
    def diversity(self) -> float | None: ...
    @property
    def options(self) -> Mapping[str, Any]: ...


class Schedule:
    """Rules over time."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self._changes = sorted({time for rule in self.rules for time in (rule.start, rule.end) if time is not None})
        self._period = -1
        self._in_force: tuple[Rule, ...] = ()

    def in_force(self, now: float) -> tuple[Rule, ...]:
        """The same tuple until a rule starts or ends, since the pipeline finds its prepared rules by identity."""
        if (period := bisect_right(self._changes, now)) != self._period:
            self._period, self._in_force = period, tuple(rule for rule in self.rules if rule.is_in_force(now))
        return self._in_force


class Resolved(NamedTuple):
    n: int
    diversity: float | None
    kind: Kind | None
    options: ListOptions
    schedule: Schedule
    item_fields: frozenset[str]  # that the options and the request's own rules name


class Resolver:
    """One placement, on top of `*`."""

    def __init__(self, layers: Sequence[Placement]) -> None:
        self.layers = layers
        self.is_public = any(layer.public for layer in layers)
        self._defaults = {name: value for layer in layers for name, value in _given(layer.defaults).items()}
        self._schedule = Schedule(rule for layer in layers for rule in layer.rules)
        self._shared_options: dict[VariantDefaults | None, ListOptions] = {}
        self._by_body: dict[tuple[int, VariantDefaults | None], tuple[Resolved, object]] = {}

    def resolve(self, body: ListBody, variant: VariantDefaults | None = None) -> Resolved:
        """The same object for as long as `body` lives, which must not change."""
        key = id(body), variant
        if known := self._by_body.get(key):
            return known[0]
        resolved, by_body = self._merge(body, variant), self._by_body
        by_body[key] = resolved, weakref.ref(body, lambda _: by_body.pop(key))
        return resolved

    def _merge(self, body: ListBody, variant: VariantDefaults | None) -> Resolved:
        values, requested = dict(self._defaults), _given(body)
        if variant is not None:
            from_variant = {**variant.options, "diversity": variant.diversity}
            values |= {name: value for name, value in from_variant.items() if value is not None}
        values |= requested
        if _SHAPING.isdisjoint(requested):
            options = self._shared_options.get(variant) or self._shared_options.setdefault(variant, _options(values))
        else:
            options = _options(values)
        schedule = Schedule([*self._schedule.rules, *body.rules]) if body.rules else self._schedule
        named = frozenset(use.name for use in field_uses(options, body.rules))
        n, diversity, kind = values.get("n", DEFAULT_N), values.get("diversity"), values.get("kind")
        return Resolved(n, diversity, kind, options, schedule, named)


class Placements(dict[str, Resolver]):
    """A resolver for every name. One that is not saved gets what `*` holds."""

    def __init__(self, saved: Sequence[Placement] = (), earlier: Mapping[str, Resolver] | None = None) -> None:
        """Placements that are the same in `earlier` keep their resolvers, and so all that was prepared for them."""
        base = [placement for placement in saved if placement.name == EVERY_LIST]
        named = {placement.name: [*base, placement] for placement in saved}
        for name, layers in (named | {EVERY_LIST: base}).items():
            kept = earlier.get(name) if earlier else None
            self[name] = kept if kept and kept.layers == layers else Resolver(layers)

    def __missing__(self, name: str) -> Resolver:
        return self[EVERY_LIST]


def _given(model: BaseModel) -> dict[str, Any]:
    values = model.__dict__
    return {name: values[name] for name in model.model_fields_set if values[name] is not None}


def _options(values: Mapping[str, Any]) -> ListOptions:
    shaping = {name: values[name] for name in _SHAPING.intersection(values)}
    return NO_OPTIONS.model_copy(update=shaping) if shaping else NO_OPTIONS
