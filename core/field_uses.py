"""The item fields that options and rules name, and what to say of one that no item has."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from polyrec.core.schema.lists import ListSettings
from polyrec.core.schema.rules import Rule
from polyrec.core.spelling import likely_name


class FieldUse(NamedTuple):
    name: str
    option: str  # the field of the body that holds it
    path: str

    def likely_field(self, known: frozenset[str]) -> str | None:
        return _likely_field(self.name, known)

    def complaint(self, known: frozenset[str]) -> str:
        likely = self.likely_field(known)
        remedy = f"Did you mean {likely}?" if likely else "GET /items/fields lists the fields."
        return f"No item has the field {self.name}, which {self.option} names. {remedy}"


def field_uses(settings: ListSettings, rules: Sequence[Rule] = ()) -> Iterator[FieldUse]:
    """Those in filters come first."""
    for name in settings.filter:
        yield FieldUse(name, "filter", f"filter.{name}")
    for number, boost in enumerate(settings.boost):
        for name in boost.filter:
            yield FieldUse(name, "boost", f"boost[{number}].filter.{name}")
    for number, rule in enumerate(rules):
        for name in rule.hide or ():
            yield FieldUse(name, "rules", f"rules[{number}].hide.{name}")
        for name in rule.boost.filter if rule.boost else ():
            yield FieldUse(name, "rules", f"rules[{number}].boost.filter.{name}")
    for name in settings.max_per:
        yield FieldUse(name, "max_per", f"max_per.{name}")
    for number, name in enumerate(settings.fields):
        yield FieldUse(name, "fields", f"fields[{number}]")


_likely_field = lru_cache(maxsize=256)(likely_name)
