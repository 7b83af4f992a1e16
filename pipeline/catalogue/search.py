"""Finding items by id, title or category, by a scan that needs no index to keep up to date."""

import re
from collections.abc import Iterator

import numpy as np

from polyrec.pipeline.catalogue.fields import Record, shown
from polyrec.pipeline.catalogue.ragged import Ragged
from polyrec.pipeline.kernel import kernel

ROWS_PER_STEP = 10_000
_END_OF_ID, _END_OF_TITLE = b"\n\x1f"
_LONGEST = 2**16  # among equally good matches, shorter texts come first, up to this length
_MOST_WORDS = 8
# Bytes beyond ASCII count as letters.
_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
_OTHER_NUMBER = [
    (re.compile(ending), other)
    for ending, other in (
        (r"(?<=\w\w)ies$", "y"),
        (r"(?<=\w[^aeiou])y$", "ies"),
        (r"(?<=\w\w[sxzho])es$", ""),
        (r"(?<=\w\w[^s])s$", ""),
    )
]


def searchable(record: Record) -> bytes:
    title, category = (shown(record.get(field)) or "" for field in ("title", "category"))
    return f"{record['item_id']}\n{title}\x1f{category}".casefold().encode()


@kernel
def _match(
    texts: tuple[np.ndarray, np.ndarray, np.ndarray], word: np.ndarray, typed: bool, rows: np.ndarray, best: np.ndarray
) -> None:
    """Raises `best` for the rows that contain the word. One that was not typed this way must be whole.

    A match earns 3 inside a word, 6 at its start, 9 as a whole word and 12 as the whole id; one less if it was not
    typed, and two less in the category.
    """
    data, start, length = texts
    size = len(word)
    head, tail = word[0], word[size - 1]
    for i in range(len(rows)):
        first = start[rows[i]]
        end, title_end = first + length[rows[i]], -1
        for at in range(first, end - size + 1):
            if (data[np.uint64(at)] ^ head) | (data[np.uint64(at + size - 1)] ^ tail):
                continue
            same = 1
            while same < size and data[at + same] == word[same]:
                same += 1
            if same == size:
                after = data[at + size] if at + size < end else 0
                starts = at == first or not _IN_WORD[data[at - 1]]
                whole, whole_id = starts and not _IN_WORD[after], at == first and after == _END_OF_ID
                if title_end < 0:
                    title_end = end - 1
                    while title_end > first and data[title_end] != _END_OF_TITLE:
                        title_end -= 1
                if typed or whole:
                    best[i] = max(
                        best[i], 3 * (1 + starts + whole + whole_id) - (not typed) - 2 * (first < title_end < at)
                    )


def containing(texts: Ragged, rows: np.ndarray, query: str) -> tuple[np.ndarray, np.ndarray]:
    """Those of the rows whose text has each word of the query, or its singular or plural, and how well they match."""
    scores = np.zeros(len(rows), np.int32)
    for word in sorted(dict.fromkeys(query.casefold().split()), key=len, reverse=True)[:_MOST_WORDS]:
        best = np.zeros(len(rows), np.int32)
        for form in {word, *(ending.sub(other, word) for ending, other in _OTHER_NUMBER)}:
            _match(texts.arrays, np.frombuffer(form.encode(), np.uint8), form == word, rows, best)
        found = np.flatnonzero(best)  # long words go first, since they rule out the most
        rows, scores = rows[found], scores[found] + best[found]
    return rows, scores


def best_matches(texts: Ragged, query: str, limit: int) -> Iterator[list[int]]:
    """The best rows so far, after each part of the texts. The last is the answer."""
    count, best = len(texts) if query.split() else 0, np.zeros(0, np.int64)
    for first in range(0, count + 1, ROWS_PER_STEP):
        rows, scores = containing(texts, np.arange(first, min(first + ROWS_PER_STEP, count), dtype=np.int32), query)
        lengths = np.minimum(texts.arrays[2][rows], _LONGEST - 1)
        best = np.sort(np.append(best, (lengths - scores.astype(np.int64) * _LONGEST) * count + rows))[:limit]
        yield (best % max(count, 1)).tolist()
