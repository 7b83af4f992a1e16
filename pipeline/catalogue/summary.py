"""Describes the catalogue's fields to someone who is writing a filter."""

import numpy as np

from polyrec.core.schema.catalogue import FieldKind, FieldValue, ItemField
from polyrec.pipeline.catalogue.attributes import Attributes
from polyrec.pipeline.catalogue.search import containing
from polyrec.pipeline.kernel import kernel

MOST_FIELDS = 200
MOST_VALUES = 2000  # in one reply
_MOST_SEARCHED = 50_000  # of the most common values, so that other requests do not wait long
_NEARLY_ALL = 0.95


@kernel
def _tally(field_of: np.ndarray, items: np.ndarray, numbers: np.ndarray, field_count: int) -> np.ndarray:
    """For each field: its distinct values, their uses, the uses of numbers, and the codes of the least and greatest."""
    tally = np.zeros((field_count, 5), np.int64)
    for code, field in enumerate(field_of):
        if items[code]:
            tally[field, 0] += 1
            tally[field, 1] += items[code]
            if not np.isnan(numbers[code]):
                if not tally[field, 2] or numbers[code] < numbers[tally[field, 3]]:
                    tally[field, 3] = code
                if not tally[field, 2] or numbers[code] > numbers[tally[field, 4]]:
                    tally[field, 4] = code
                tally[field, 2] += items[code]
    return tally


@kernel
def _most_common(codes: np.ndarray, field_of: np.ndarray, items: np.ndarray, best: np.ndarray) -> None:
    """Fills each field's row of `best`, which starts as -1."""
    for code in codes:
        field, place = field_of[code], best.shape[1]
        while place and (best[field, place - 1] < 0 or items[best[field, place - 1]] < items[code]):
            place -= 1
            if place + 1 < best.shape[1]:
                best[field, place + 1] = best[field, place]
            best[field, place] = code


def describe_fields(attributes: Attributes, only: str | None, text: str, limit: int) -> list[ItemField]:
    """Each field, or the one named, with up to `limit` values that contain the words of `text`."""
    values, counts = attributes.values, attributes.fields["items"]
    field_of, items, numbers = (values[column][: values.count] for column in ("field", "items", "number"))
    names = [name for name in attributes.names_in_use() if only in (None, name)]
    names = sorted(names, key=lambda name: (-counts[attributes.field(name)], attributes.field(name)))[:MOST_FIELDS]
    tally = _tally(field_of, items, numbers, len(counts))
    spelled = (items > 0) & (attributes.texts.arrays[2][: values.count] > 0)
    spelling = attributes.spelling

    codes = np.flatnonzero(spelled & (field_of == attributes.field(only)) if only else spelled).astype(np.int32)
    searched = (
        codes[np.argpartition(-items[codes], _MOST_SEARCHED)[:_MOST_SEARCHED]]
        if text and len(codes) > _MOST_SEARCHED
        else codes
    )
    common = np.full((len(counts), min(limit, MOST_VALUES // max(len(names), 1))), -1, np.int32)
    _most_common(containing(attributes.texts, searched, text)[0], field_of, items, common)
    leading = np.full((len(counts), 2), -1, np.int32)
    _most_common(codes, field_of, items, leading)

    def describe(name: str) -> ItemField:
        field = attributes.field(name)
        distinct, uses, numeric, *extremes = tally[field].tolist()
        examples = {spelling(code) for code in leading[field] if code >= 0}
        kind: FieldKind = "boolean" if examples and examples <= {"true", "false"} and distinct <= 2 else "text"
        low = high = None
        if examples and numeric >= _NEARLY_ALL * uses and name != "category" and not name.endswith("_id"):
            kind = "time" if spelling(extremes[1])[4:5] == "-" else "number"
            low, high = (spelling(code) if kind == "time" else numbers.item(code) for code in extremes)
        shown = [FieldValue(value=spelling(code), items=items.item(code)) for code in common[field] if code >= 0]
        return ItemField(
            name=name, kind=kind, items=counts.item(field), distinct=distinct, min=low, max=high, values=shown
        )

    return list(map(describe, names))
