"""What an item is, as tokens from which a model makes a vector for an item that has no events."""

import math
import re

from polyrec.pipeline.catalogue.fields import ID_FIELDS, LISTING_FIELDS, Record, members, number_in, shown

MAX_TITLE_WORDS = 32
MAX_VALUE_LENGTH = 100  # longer text is prose, which no two items share

_NOT_ATTRIBUTES = ID_FIELDS | LISTING_FIELDS | {"category", "title", "image_url"}
_WORD = re.compile(r"\w+")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]+)?")
_URL_OR_DATE = re.compile(r"https?://|/|\d{4}-\d\d-\d\d")


def content_tokens(record: Record) -> list[str]:
    """Distinct tokens: "category=a" for each category, then attributes such as "brand=x", then "title=word"."""
    tokens = [f"category={name}" for name in members("category", record.get("category"))]
    for field, value in record.items():
        if field not in _NOT_ATTRIBUTES:
            tokens += [
                f"{field}={_coarse(field, text)}"
                for text in members(field, value)
                if len(text) <= MAX_VALUE_LENGTH and not _URL_OR_DATE.match(text)
            ]
    words = _WORD.findall((shown(record.get("title")) or "").casefold())
    tokens += [f"title={word}" for word in words[:MAX_TITLE_WORDS]]
    return list(dict.fromkeys(tokens))


def same_content(one: Record, other: Record) -> bool:
    """Whether two records differ in nothing but when they are listed."""
    return all(one.get(field) == other.get(field) for field in (one.keys() | other.keys()) - LISTING_FIELDS)


def _coarse(field: str, text: str) -> str:
    """Quantities fall into two buckets per doubling. Codes such as a brand_id stay whole, and years go by fives."""
    number = number_in(text) if _NUMBER.fullmatch(text) else math.nan
    if math.isnan(number) or number == 0 or field.lower().endswith("_id"):
        return text
    if "year" in field.lower() and number >= 1000:
        return f"~{int(number) // 5 * 5}"
    return f"~{math.copysign(2 ** (math.floor(2 * math.log2(abs(number))) / 2), number):.2g}"
