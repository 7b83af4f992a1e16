"""What `fields` and `explain` add to each listed item, as members of its JSON object."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import orjson

from polyrec.core.errors import PolyrecError
from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.batch import Outcome, Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.output.reasons import reasons_for

MAX_EXTRA_BYTES = 8 * 2**20  # of one list
_RECORD_BYTES_AT_ONCE = 2**20
_ALWAYS_GIVEN = ("item_id", "title", "category", "score", "interest")

Extras = tuple[np.ndarray, np.ndarray]  # bytes, and the ends of the items' parts after a 0
_NO_EXTRAS = np.zeros(0, np.uint8), np.zeros(0, np.int64)


def extras_for(model: Model, outcome: Outcome) -> Extras:
    options = [query.options for query in outcome.batch.queries]
    if not any(each.fields or each.explain for each in options):
        return _NO_EXTRAS
    if all(each.fields == options[0].fields and not each.explain for each in options):
        items, names = outcome.candidates.items[outcome.lists.places], _names(options[0])
        if _most_bytes(model.catalogue, items, names).sum() <= MAX_EXTRA_BYTES:
            return model.catalogue.fields_json(items, names)
    parts = [part for user in range(len(options)) for part in _parts(model, Result(outcome, user))]
    return np.frombuffer(bytearray().join(parts), np.uint8), np.cumsum([0, *map(len, parts)])


def _names(options: ListOptions) -> list[str]:
    taken = (*_ALWAYS_GIVEN, "reason") if options.explain else _ALWAYS_GIVEN
    return [name for name in dict.fromkeys(options.fields) if name not in taken]


def _most_bytes(catalogue: Catalogue, items: np.ndarray, names: list[str]) -> np.ndarray:
    return catalogue.record_sizes(items) + len(orjson.dumps(names)) + len(":null") * len(names)


def _parts(model: Model, result: Result) -> list[bytes]:
    options = result.outcome.batch.queries[result.user].options
    parts = list(_fields(model.catalogue, result.items, _names(options)))
    if options.explain:
        reasons = map(orjson.dumps, reasons_for(model, result))
        parts = [b'%b,"reason":%b' % both for both in zip(parts, reasons, strict=True)]
    _check(sum(map(len, parts)))
    return parts


def _fields(catalogue: Catalogue, items: np.ndarray, names: list[str]) -> Iterator[bytes]:
    """A few records at a time, so that a reply that is too large is given up early."""
    size, slices = 0, _most_bytes(catalogue, items, names).cumsum() // _RECORD_BYTES_AT_ONCE
    for some in np.split(items, np.flatnonzero(np.diff(slices)) + 1):
        text, ends = catalogue.fields_json(some, names)
        _check(size := size + len(text))
        joined = text.tobytes()
        yield from (joined[start:end] for start, end in pairwise(ends.tolist()))


def _check(size: int) -> None:
    if size > MAX_EXTRA_BYTES:
        raise PolyrecError(f"The list would be over {MAX_EXTRA_BYTES >> 20} MiB. Ask for fewer fields or items.")
