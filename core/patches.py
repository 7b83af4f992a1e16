"""What a patch does to a user's attributes or an item's record, whether it came by PUT or in an import."""

from typing import Any

from polyrec.core.records import FROM_EVENTS, WITHDRAWN
from polyrec.core.schema.values import as_number

Fields = dict[str, Any]


def patched(fields: Fields, patch: Fields) -> Fields:
    """Null removes a field."""
    return {name: value for name, value in (fields | patch).items() if value is not None}


def patched_item(record: Fields, patch: Fields) -> Fields:
    """A stated `available` holds. Otherwise a stated stock decides, unless the item was withdrawn for another reason.

    A patch marked FROM_EVENTS leaves an item that has a record of its own as it is.
    """
    if patch.get(FROM_EVENTS) and record and not record.get(FROM_EVENTS):
        return record
    new = patched(record, {FROM_EVENTS: None} | patch)
    if "available" in patch and WITHDRAWN not in patch:
        withdrawn = patch["available"] is False and not ("stock" in patch and _is_sold_out(new))
        new = patched(new, {WITHDRAWN: withdrawn or None})
    if patch.get("available") is None and patch.keys() & {"available", "stock", "backorder"}:
        new["available"] = not (WITHDRAWN in new or _is_sold_out(new))
    return new


def difference(before: Fields, after: Fields) -> Fields:
    """The patch that turns the one set of fields into the other."""
    return {name: after.get(name) for name in before | after if _differ(before.get(name), after.get(name))}


def item_difference(before: Fields, after: Fields) -> Fields:
    """It also states whatever `patched_item` would otherwise work out anew."""
    stated = [FROM_EVENTS, "available", WITHDRAWN] if "available" in after else [FROM_EVENTS]
    return difference(before, after) | {name: after.get(name) for name in stated}


def _differ(one: Any, other: Any) -> bool:
    return one != other or isinstance(one, bool) != isinstance(other, bool)


def _is_sold_out(record: Fields) -> bool:
    """Without a stock, an item is not tracked."""
    return as_number(record.get("stock")) <= 0 and record.get("backorder") not in (True, "true", "yes")
