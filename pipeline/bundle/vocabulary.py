"""Turns user attributes and request context into the token numbers that the models were trained on."""

import bisect
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from polyrec.core.schema.values import as_number

MISSING = 0
_MAX_FIELDS = 16
_MAX_VALUES = 500
_MIN_COUNT = 5  # a rarer value teaches nothing, and could identify someone
_MOST_CODES = 32  # a numeric field with more distinct values is a quantity
_BUCKETS = 8


def _canonical(value: Any) -> float | str | None:
    """25, 25.0 and "25" are one value. A list counts by its first member."""
    if isinstance(value, list):
        value = value[0] if value else None
    if value is None or value == "":
        return None
    number = as_number(value)
    return str(value).strip().lower() if math.isnan(number) else number


def _round_edges(numbers: list[float]) -> list[float]:
    """Near the quantiles, but no finer than the buckets need: an exact one would be some person's own value."""
    quantiles = np.unique(np.quantile(numbers, np.arange(1, _BUCKETS) / _BUCKETS))
    gaps = np.diff(quantiles) if len(quantiles) > 1 else np.maximum(np.abs(quantiles), 1)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))[: len(quantiles)]
    digits = -np.floor(np.log10(nearest)).astype(int)
    return sorted({round(edge, places) for edge, places in zip(quantiles.tolist(), digits.tolist(), strict=True)})


class Field(BaseModel):
    name: str
    unknown: int  # the token of a value that training did not see; the field's other tokens follow it
    values: dict[str, int] = {}
    edges: list[float] = []

    def token(self, value: Any) -> int:
        value = _canonical(value)
        if value is None:
            return MISSING
        if self.edges and isinstance(value, float):
            return self.unknown + 1 + bisect.bisect(self.edges, value)
        return self.values.get(str(value), self.unknown)


class Vocabulary(BaseModel):
    fields: list[Field] = []
    size: int = MISSING + 1

    @classmethod
    def fit(cls, records: Sequence[Mapping[str, Any]]) -> Self:
        vocabulary = cls()
        for name, _ in Counter(name for record in records for name in record).most_common():
            counts = Counter(_canonical(record.get(name)) for record in records)
            del counts[None]
            numbers = [value for value in counts.elements() if isinstance(value, float)]
            field = Field(name=name, unknown=vocabulary.size)
            if len(counts) > _MOST_CODES and len(numbers) > 0.9 * counts.total():
                field.edges = _round_edges(numbers)
            else:
                common = [value for value, count in counts.most_common(_MAX_VALUES) if count >= _MIN_COUNT]
                field.values = {str(value): field.unknown + 1 + place for place, value in enumerate(common)}
            if field.edges or field.values:
                vocabulary.fields.append(field)
                vocabulary.size += 1 + (len(field.values) or len(field.edges) + 1)
            if len(vocabulary.fields) == _MAX_FIELDS:
                break
        return vocabulary

    @property
    def width(self) -> int:
        """At least 1, since ONNX graphs cannot take an axis of length 0."""
        return len(self.fields) or 1

    def tokens(self, record: Mapping[str, Any]) -> list[int]:
        return [field.token(record.get(field.name)) for field in self.fields] or [MISSING]


class Vocabularies(BaseModel):
    attributes: Vocabulary
    context: Vocabulary

    def save(self, folder: Path) -> None:
        (folder / "vocabularies.json").write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "vocabularies.json").read_bytes())
