"""What keeps an item out of a list, whoever the user is."""

import numpy as np

from polyrec.core.schema.lists import Filter
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.query import Query


def why_unlisted(catalogue: Catalogue, row: int, now: int) -> str | None:
    if row < 0:
        return "No item has this id."
    if catalogue.is_listed(row, now):
        return None
    if catalogue.record(row).get("available") is False:
        return "It is unavailable or was withdrawn."
    if catalogue.record(row).keys() == {"item_id"}:
        return "It is known only from events, and the imported catalogue lacks it."
    return "It is not published yet." if now < catalogue.arrays.listed_from[row] else "It has expired."


def why_ruled_out(catalogue: Catalogue, query: Query, row: int, now: int) -> str | None:
    for rule in query.rules:
        if rule.hide and passes(catalogue, rule.hide, row, now):
            return f'The rule "{rule.name}" hides it.'
    for field, condition in query.options.filter.items():
        if not passes(catalogue, {field: condition}, row, now):
            return f"It does not pass the filter on {field}."
    return None


def passes(catalogue: Catalogue, filter: Filter, row: int, now: int) -> bool:
    return bool(catalogue.passing(filter, np.array([row]), now)[0])
