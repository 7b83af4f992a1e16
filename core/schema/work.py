"""Limits on the work of one list, all its options and rules taken together. Lists share a worker's one thread."""

from collections.abc import Sequence

from polyrec.core.schema.lists import MAX_RULES, Condition, Filter, ListSettings
from polyrec.core.schema.rules import Rule

MAX_CONDITIONS = 40  # each scans the catalogue
MAX_IDS_AND_VALUES = 12_000  # each is hashed


def check_work(settings: ListSettings, rules: Sequence[Rule], other_ids: int = 0) -> None:
    """The most rules are in force just as one of them starts."""
    for moment in {rule.start or 0 for rule in rules} or {0}:
        in_force = [rule for rule in rules if rule.is_in_force(moment)]
        boosts = [rule.boost for rule in in_force if rule.boost]
        if len(boosts) > MAX_RULES:
            raise ValueError(f"let at most {MAX_RULES} rules boost at one time")
        filters = [settings.filter, *(boost.filter for boost in (*settings.boost, *boosts))]
        filters += [rule.hide for rule in in_force if rule.hide]
        if sum(map(len, filters)) > MAX_CONDITIONS:
            raise ValueError(
                f"let filters, boosts and hides hold at most {MAX_CONDITIONS} conditions in all, at one time; "
                "one condition can list many values"
            )
        if other_ids + len(settings.exclude) + sum(map(_value_count, filters)) > MAX_IDS_AND_VALUES:
            raise ValueError(f"give one list at most {MAX_IDS_AND_VALUES:,} ids and filter values in all")


def _value_count(filter: Filter) -> int:
    parts = [(one.any_of, one.none_of) if isinstance(one, Condition) else (one,) for one in filter.values()]
    return sum(len(values) for part in parts for values in part if isinstance(values, list))
