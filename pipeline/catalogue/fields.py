"""What the fields of an item's record mean."""

import functools
import math
import re
from typing import Any

import orjson

from polyrec.core.records import FROM_EVENTS, MARKS
from polyrec.core.schema.values import LAST_SECOND, as_number

Record = dict[str, Any]

ID_FIELDS = frozenset({"item_id", "group_id"})
LISTING_FIELDS = frozenset({"available", "published_at", "expires_at", *MARKS})
EMBEDDING = "embedding"
PATH_STEP, MOST_PATH_STEPS = " > ", 12

_LONGEST_CACHED = 500
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")


def as_text(value: Any) -> str:
    """The shortest spelling of a number or truth value; text as it is."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def members(field: str, value: Any) -> list[str]:
    """The values that a field holds, as texts that are the same whenever the values count as equal."""
    if isinstance(value, list):
        return [text for member in value for text in members(field, member)]
    if value is None or value == "":
        return []
    text = value if isinstance(value, str) else as_text(value)
    if field == "category":
        return [_path(name) for part in text.split("|") if (name := part.strip())]
    if text[-1] == "0" and field not in ID_FIELDS and _DECIMAL.fullmatch(text):
        return [text.rstrip("0").rstrip(".")]
    return [text]


def _path(category: str) -> str:
    steps = [step.strip() for step in category.split(">")]
    return PATH_STEP.join(steps) if all(steps) else category


@functools.lru_cache(maxsize=4096)
def _with_parents(categories: str) -> list[str]:
    names = members("category", categories)
    paths = [name.split(PATH_STEP)[:MOST_PATH_STEPS] for name in names]
    parents = [PATH_STEP.join(steps[:depth]) for steps in paths for depth in range(1, len(steps))]
    return list(dict.fromkeys(names + parents))


def filter_values(field: str, value: Any) -> list[str]:
    """What a filter can find an item by: its members, then the categories above its own. Each appears once."""
    if field == "category":
        text = shown(value) or ""
        return _with_parents(text) if len(text) < _LONGEST_CACHED else _with_parents.__wrapped__(text)
    if not isinstance(value, list):
        return members(field, value)
    return [f"{len(value)} numbers"] if field == EMBEDDING else list(dict.fromkeys(members(field, value)))


def number_in(text: str) -> float:
    """as_number, spared its two exceptions for the many texts that start with a letter."""
    return math.nan if text[0].isalpha() else as_number(text)


def shown(value: Any) -> str | None:
    """A title or category as a reply has it."""
    if value is None or isinstance(value, str):
        return value
    return "|".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def reply_piece(record: Record) -> bytes:
    """The item's part of a list entry: a JSON object without its braces."""
    title, category = shown(record.get("title")), shown(record.get("category"))
    return orjson.dumps({"item_id": record["item_id"], "title": title, "category": category})[1:-1]


def listing_window(record: Record, catalogue_imported: bool) -> tuple[int, int]:
    """The item is listed from the first of these seconds until just before the other."""
    if record.get("available") is False or (catalogue_imported and record.get(FROM_EVENTS)):
        return 0, 0
    return _second(record.get("published_at"), 0), _second(record.get("expires_at"), LAST_SECOND)


def _second(time: str | None, default: int) -> int:
    if time is None or math.isnan(seconds := as_number(time)):
        return default
    return int(min(max(seconds, 0), LAST_SECOND))
