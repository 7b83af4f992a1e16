"""Fading counts of pairs, in bounded memory: each source has a row that holds its most frequent members.

A pair has two kinds, such as "after" and "before", each counted at a fast and a slow half-life. Instead of fading a
row on every tick, later weights are made larger; `units` gives what one person weighs now.
"""

from typing import NamedTuple

import numpy as np

from polyrec.pipeline.kernel import inlined, lean
from polyrec.pipeline.live.counts import HALF_LIVES

COLUMNS = 4  # kind 0 fast, kind 0 slow, kind 1 fast, kind 1 slow
FAST_LEVEL, SLOW_LEVEL = 1, 3  # of the counts' half-lives
FAST_HALF_LIVES, SLOW_HALF_LIVES = HALF_LIVES[FAST_LEVEL], HALF_LIVES[SLOW_LEVEL]
_SOURCE, SIZE = range(2)
_EPOCH = COLUMNS
_RIVALS = 8  # a newcomer replaces the weakest of so many, so that newcomers do not all fight for one place
_MOST_DOUBLINGS = 20


class PairTable(NamedTuple):
    row_of: np.ndarray  # per source: its row plus 1, or 0
    heads: np.ndarray  # per row: its source and its number of members
    members: np.ndarray  # [rows, width]
    weights: np.ndarray  # [rows, width, COLUMNS]
    totals: np.ndarray  # per row: the columns' sums, evicted members included, then the tick that weighs 1
    claims: np.ndarray  # how many rows were ever handed out


def empty_table(sources: int, rows: int, width: int) -> PairTable:
    return PairTable(
        np.zeros(sources, np.int32),
        np.zeros((rows, 2), np.int32),
        np.zeros((rows, width), np.int32),
        np.zeros((rows, width, COLUMNS), np.float32),
        np.zeros((rows, COLUMNS + 1)),
        np.zeros(1, np.int64),
    )


@inlined
def units(totals: np.ndarray, row: int, tick: float, half_life: float) -> tuple[float, float]:
    """What one person weighs now in the row's fast and slow columns."""
    age = (tick - totals[row, _EPOCH]) / half_life
    return 2.0 ** min(age / FAST_HALF_LIVES, 100.0), 2.0 ** min(age / SLOW_HALF_LIVES, 100.0)


@lean
def add_pair(
    table: PairTable, source: int, member: int, kind: int, weight: float, tick: float, half_life: float
) -> None:
    _, heads, members, weights, totals, _ = table
    row = table.row_of[source] - 1
    if row < 0:
        row = _claim_row(table, source, tick, half_life)
    fast, slow = units(totals, row, tick, half_life)
    if fast > 2.0**_MOST_DOUBLINGS:
        _restart_epoch(table, row, fast, slow, tick)
        fast = slow = 1.0
    size = place = heads[row, SIZE]
    for at in range(size):
        place = at if members[row, at] == member else place
    if place == size:
        if size < members.shape[1]:
            heads[row, SIZE] += 1
        else:
            place = _weakest_member(weights, totals, row, (int(tick) * _RIVALS) % size)
        members[row, place] = member
        for column in range(COLUMNS):
            weights[row, place, column] = 0
    for column, unit in ((2 * kind, fast), (2 * kind + 1, slow)):
        weights[row, place, column] += weight * unit
        totals[row, column] += weight * unit


@inlined
def _weakest_member(weights: np.ndarray, totals: np.ndarray, row: int, first: int) -> int:
    fast, slow = totals[row, 0] + totals[row, 2] + 1e-9, totals[row, 1] + totals[row, 3] + 1e-9
    weakest, least = first, np.inf
    for at in range(first, min(first + _RIVALS, weights.shape[1])):
        share = (weights[row, at, 0] + weights[row, at, 2]) / fast + (weights[row, at, 1] + weights[row, at, 3]) / slow
        if share < least:
            weakest, least = at, share
    return weakest


@lean
def _restart_epoch(table: PairTable, row: int, fast: float, slow: float, tick: float) -> None:
    for column in range(COLUMNS):
        unit = slow if column % 2 else fast
        table.totals[row, column] /= unit
        for at in range(table.heads[row, SIZE]):
            faded = table.weights[row, at, column] / unit
            table.weights[row, at, column] = faded if faded > 1e-6 else 0  # subnormals would be slow
    table.totals[row, _EPOCH] = tick


@lean
def _claim_row(table: PairTable, source: int, tick: float, half_life: float) -> int:
    """A free row or, once there is none, the least active of the next few."""
    row_of, heads, _, _, totals, claims = table
    row = claims[0]
    if row >= len(heads):
        least = np.inf
        for rival in range(claims[0] * _RIVALS, (claims[0] + 1) * _RIVALS):
            other = rival % len(heads)
            activity = (totals[other, 1] + totals[other, 3]) / units(totals, other, tick, half_life)[1]
            if activity < least:
                row, least = other, activity
        row_of[heads[row, _SOURCE]] = 0
    claims[0] += 1
    row_of[source], heads[row, _SOURCE], heads[row, SIZE] = row + 1, source, 0
    for column in range(COLUMNS):
        totals[row, column] = 0
    totals[row, _EPOCH] = tick
    return row
