"""Writes a batch's lists as JSON, from the pieces that the catalogue keeps ready."""

import numpy as np

from polyrec.pipeline.kernel import kernel, lean, prefetch

_SCORE = np.frombuffer(b',"score":', np.uint8).copy()
_INTEREST = np.frombuffer(b',"interest":', np.uint8).copy()
_NULL = np.frombuffer(b"null", np.uint8).copy()
_OPEN_LIST, _CLOSE_LIST, _OPEN, _CLOSE, _COMMA, _MINUS, _POINT, _ZERO = b"[]{},-.0"
_DECIMALS = 4
_MOST_BYTES_AROUND_A_PIECE = 64


@lean
def _write(out: np.ndarray, end: int, text: np.ndarray, start: int, length: int) -> int:
    for at in range(length):
        out[np.uint64(end + at)] = text[np.uint64(start + at)]
    return end + length


@lean
def _write_digits(out: np.ndarray, end: int, number: int, digits: int) -> int:
    """At least `digits` of them."""
    while number >= 10**digits:
        digits += 1
    for at in range(digits - 1, -1, -1):
        out[end + at] = _ZERO + number % 10
        number //= 10
    return end + digits


@lean
def _write_score(out: np.ndarray, end: int, score: float) -> int:
    scaled = np.int64(min(abs(score), 1e9) * 10**_DECIMALS + 0.5)
    if score < 0:
        out[end], end = _MINUS, end + 1
    end = _write_digits(out, end, scaled // 10**_DECIMALS, np.int64(1))
    out[end] = _POINT
    return _write_digits(out, end + 1, scaled % 10**_DECIMALS, np.int64(_DECIMALS))


@kernel
def render(
    starts: np.ndarray,
    chosen: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    nearest: np.ndarray,
    shown_as: np.ndarray,
    pieces: np.ndarray,
    piece_starts: np.ndarray,
    piece_lengths: np.ndarray,
    item_keys: np.ndarray,
    extras: np.ndarray,
    extra_ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each list's `items` as out[ends[u] : ends[u + 1]], those ends, and the keys of the chosen candidates.

    extras[extra_ends[i] : extra_ends[i + 1]] are further members for chosen[i]. Both may be empty.
    """
    size = 2 * len(starts) + len(extras)
    keys, firsts = np.empty(len(chosen), np.uint64), np.empty(len(chosen), np.int64)
    for place, at in enumerate(chosen):
        keys[place], firsts[place] = item_keys[items[at]], piece_starts[items[at]]
        size += piece_lengths[items[at]] + _MOST_BYTES_AROUND_A_PIECE
    out, ends = np.empty(size, np.uint8), np.zeros(len(starts), np.int64)
    for user in range(len(starts) - 1):
        prefetch(pieces, firsts[starts[user] : starts[user + 1]])
        end = ends[user] + 1
        for place in range(starts[user], starts[user + 1]):
            at, out[end] = chosen[place], _OPEN
            end = _write(out, end + 1, pieces, firsts[place], np.int64(piece_lengths[items[at]]))
            end = _write_score(out, _write(out, end, _SCORE, np.int64(0), len(_SCORE)), scores[at])
            end = _write(out, end, _INTEREST, np.int64(0), len(_INTEREST))
            if nearest[at] < 0:
                end = _write(out, end, _NULL, np.int64(0), len(_NULL))
            else:
                end = _write_digits(out, end, np.int64(shown_as[user, nearest[at]]), np.int64(1))
            if len(extras):
                end = _write(out, end, extras, extra_ends[place], extra_ends[place + 1] - extra_ends[place])
            out[end], out[end + 1], end = _CLOSE, _COMMA, end + 2
        ends[user + 1] = end = max(end, ends[user] + 2)
        out[ends[user]], out[end - 1] = _OPEN_LIST, _CLOSE_LIST
    return out[: ends[-1]], ends, keys
