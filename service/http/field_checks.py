"""Refusals and warnings for item fields that no item has."""

from collections.abc import Sequence

from polyrec.core.field_uses import field_uses
from polyrec.core.schema.batch import ListBody
from polyrec.core.schema.lists import ListSettings
from polyrec.core.schema.rules import Rule
from polyrec.service.http.errors import RequestError

MAX_COMPLAINTS = 5  # each compares a name with every field
FILTERS = frozenset({"filter", "boost", "rules"})


def check_request(known: frozenset[str], options: ListSettings, body: ListBody, prefix: str = "") -> list[str]:
    """Refuses a mistyped field in the request's own filters, and gives warnings for the other unknown ones.

    A field may be absent for good reason, such as `on_sale` between sales, and a page must not break for that.
    """
    unknown: dict[str, str] = {}
    for use in field_uses(options, body.rules):
        if use.name not in known and use.name not in unknown and len(unknown) < MAX_COMPLAINTS:
            if use.option in FILTERS & body.model_fields_set and use.likely_field(known):
                raise RequestError(422, use.complaint(known), prefix + use.path)
            unknown[use.name] = use.complaint(known)
    return list(unknown.values())


def check_saved(known: frozenset[str], settings: ListSettings, prefix: str, rules: Sequence[Rule] = ()) -> list[str]:
    """For what is saved, where nobody will read a list's warnings. Only a field to show may be absent for now."""
    unknown = [use for use in field_uses(settings, rules) if use.name not in known][:MAX_COMPLAINTS]
    for use in unknown:
        if use.option != "fields" or use.likely_field(known):
            raise RequestError(422, use.complaint(known), use.path if use.option == "rules" else prefix + use.path)
    return [use.complaint(known) for use in unknown]
