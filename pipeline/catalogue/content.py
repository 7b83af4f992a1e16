"""What an item is, as tokens from which a model makes a vector for an item that has no events."""

import math
import re

from polyrec.pipeline.catalogue.fields import (
    EMBEDDING,
    ID_FIELDS,
    LISTING_FIELDS,
    Record,
    filter_values,
    members,
    number_in,
    shown,
)

MAX_TITLE_WORDS = 32
MAX_VALUE_LENGTH = 100  # longer text is prose, which no two items share

_READ_WHOLE = frozenset({"title", "description", EMBEDDING})
_NOT_ATTRIBUTES = ID_FIELDS | LISTING_FIELDS | _READ_WHOLE | {"category", "image_url", "stock"}
_WORD = re.compile(r"\w+")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]+)?")
_URL_OR_DATE = re.compile(r"https?://|/|\d{4}-\d\d-\d\d")


def attribute_tokens(record: Record) -> list[str]:
    """A token such as category=a for each category and those above it, then ones such as brand=x."""
    tokens = [f"category={name}" for name in filter_values("category", record.get("category"))]
    for field, value in record.items():
        if field not in _NOT_ATTRIBUTES:
            tokens += [
                f"{field}={_coarse(field, text)}"
                for text in members(field, value)
                if len(text) <= MAX_VALUE_LENGTH and not _URL_OR_DATE.match(text)
            ]
    return tokens


def content_tokens(record: Record) -> list[str]:
    """Distinct tokens: those of the attributes, then "title=word"."""
    words = _WORD.findall((shown(record.get("title")) or "").casefold())
    return list(dict.fromkeys([*attribute_tokens(record), *(f"title={word}" for word in words[:MAX_TITLE_WORDS])]))


def changes_content(record: Record, patch: Record) -> bool:
    """Whether a model would notice. Stock, listing times, links and a small step in price do not count."""
    before = {field: record.get(field) for field in patch}
    return not _READ_WHOLE.isdisjoint(patch) or attribute_tokens(before) != attribute_tokens(patch)


def _coarse(field: str, text: str) -> str:
    """Quantities fall into two buckets per doubling. Codes such as a brand_id stay whole, and years go by fives."""
    number = number_in(text) if _NUMBER.fullmatch(text) else math.nan
    if math.isnan(number) or number == 0 or field.lower().endswith("_id"):
        return text
    if "year" in field.lower() and number >= 1000:
        return f"~{int(number) // 5 * 5}"
    return f"~{math.copysign(2 ** (math.floor(2 * math.log2(abs(number))) / 2), number):.2g}"
