"""What a mistyped name was meant to be."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

LIKENESS = 0.8  # one wrong letter in five


def likely_name(name: str, known: Iterable[str]) -> str | None:
    """Case and punctuation aside, the known name that is the same or nearly so."""
    by_letters = {_letters(one): one for one in sorted(known)}
    return next((by_letters[match] for match in get_close_matches(_letters(name), by_letters, 1, LIKENESS)), None)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name
