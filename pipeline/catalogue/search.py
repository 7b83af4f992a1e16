"""Finding items by their id or the words of their title, by a scan that needs no index to keep up to date."""

import numpy as np

from polyrec.pipeline.catalogue.fields import Record, shown
from polyrec.pipeline.catalogue.ragged import Ragged
from polyrec.pipeline.kernel import kernel

_END_OF_ID = ord("\n")
_LONGEST = 2**16  # among equally good matches, shorter texts come first, up to this length
# Bytes beyond ASCII count as letters.
_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])


def searchable(record: Record) -> bytes:
    return f"{record['item_id']}\n{shown(record.get('title')) or ''}".casefold().encode()


@kernel
def _match(
    texts: tuple[np.ndarray, np.ndarray, np.ndarray], word: np.ndarray, rows: np.ndarray, scores: np.ndarray
) -> int:
    """Moves the rows that contain the word to the front, adds to their scores, and returns their number.

    A match earns 1 inside a word, 2 at its start, 3 as a whole word and 4 as the whole id.
    """
    data, start, length = texts
    kept, size = 0, len(word)
    head, tail = word[0], word[size - 1]
    for i in range(len(rows)):
        first = start[rows[i]]
        end = first + length[rows[i]]
        best = 0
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
                best = max(best, 1 + starts + whole + whole_id)
        if best:
            rows[kept], scores[kept] = rows[i], scores[i] + best
            kept += 1
    return kept


def best_matches(texts: Ragged, item_count: int, query: str, limit: int) -> list[int]:
    """The rows whose text contains every word of the query, best first."""
    words = sorted(set(query.casefold().split()), key=len, reverse=True)  # long words rule out the most
    if not words:
        return []
    rows, scores = np.arange(item_count, dtype=np.int32), np.zeros(item_count, np.int32)
    for word in words:
        rows = rows[: _match(texts.arrays, np.frombuffer(word.encode(), np.uint8), rows, scores)]
    lengths = np.minimum(texts.arrays[2][rows], _LONGEST - 1)
    order = (lengths - scores[: len(rows)].astype(np.int64) * _LONGEST) * item_count + rows
    if limit < len(order):
        order = np.partition(order, limit)[:limit]
    return (np.sort(order) % item_count).tolist()
