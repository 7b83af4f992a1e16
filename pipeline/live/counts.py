"""How many people chose each product, at several half-lives.

The clock ticks once for each counted event. So a silence ages nothing, an old export stays usable, and a wrong
timestamp cannot wipe the counts.
"""

import math
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.kernel import inlined

HALF_LIVES = (0.125, 0.5, 2.0, 8.0, 32.0)  # in the model's half-life; each is four times the one before
LEVELS = len(HALF_LIVES)
OPENER_LEVELS = 3  # a visit's first click is also counted apart, at the shortest half-lives
COUNT_COLUMNS = LEVELS + OPENER_LEVELS
UPDATED, FIRST_CHOSEN = range(2)
_SURGE_DEVIATIONS, _SURGE_PEOPLE = 3.0, 3.0


class Counts(NamedTuple):
    people: np.ndarray  # [products, COUNT_COLUMNS], as of the tick UPDATED
    ticks: np.ndarray  # [products, 2]; FIRST_CHOSEN is 0 until somebody does
    totals: np.ndarray  # of each column now, then the clock
    half_life: float


@inlined
def now_tick(counts: Counts) -> float:
    return counts.totals[COUNT_COLUMNS]


@inlined
def read_counts(people: np.ndarray, product: int, half_lives_ago: float, out: np.ndarray) -> None:
    """Fills `out` with the product's columns, faded to now."""
    fade = math.exp(-min(half_lives_ago * (math.log(2) / HALF_LIVES[LEVELS - 1]), 40.0))
    for level in range(LEVELS - 1, -1, -1):
        out[level] = people[product, level] * fade
        if level < OPENER_LEVELS:
            out[LEVELS + level] = people[product, LEVELS + level] * fade
        fade = (fade * fade) * (fade * fade) if fade > 1e-3 else 0.0


@inlined
def surge(faded: np.ndarray, totals: np.ndarray) -> float:
    """The log of how far the latest count outruns the long one, beyond chance. It is 0 for nearly every product."""
    if faded[0] <= _SURGE_DEVIATIONS:
        return 0.0
    expected = faded[LEVELS - 1] * totals[0] / totals[LEVELS - 1]
    excess = faded[0] - expected - _SURGE_DEVIATIONS * math.sqrt(expected + 1)
    return math.log(1 + excess / (expected + _SURGE_PEOPLE)) if excess > 0 else 0.0
