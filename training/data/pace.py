"""How fast a log moves: a news site's favourites last minutes, and a bookshop's months."""

import math
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.kernel import kernel
from polyrec.training.data.events import Histories

DAY = 86_400
_SHORTEST, _LONGEST = 2**8, 2**15  # half-lives, in events
_TIMED_SHARE = 0.9
HORIZON_SHARE = 0.06
_MOST_EVENTS = 1_000_000
_RECENT_WEIGHT = 0.7
_DRIFT = 0.1  # nats an event. Logs of taste alone give under 0.05, and those with fashions or releases over 0.2


class Pace(NamedTuple):
    timed: bool  # whether the log has a usable clock
    drifts: bool  # whether what is popular changes along it
    half_life: int  # in counted events
    seconds_per_event: float
    horizon: int  # the seconds that a small share of the log takes, in whole weeks or days where it is that long


def pace_of(events: Histories) -> Pace:
    """The half-life is the one at which fading counts best foretell the last fifth of the log."""
    longest = int(np.clip(events.counted.sum() // 4, _SHORTEST, _LONGEST))
    if len(events.times) < 2 or (events.times > 0).mean() < _TIMED_SHARE:
        return Pace(False, False, longest, 7 * DAY / longest, 7 * DAY)
    order = events.in_time_order[-_MOST_EVENTS:]
    order = order[events.counted[order]]
    half_lives = _SHORTEST * 2.0 ** np.arange(int(math.log2(longest / _SHORTEST)) + 1)
    gains = _gains(events.products[order], half_lives)
    drifts = bool(gains.max() > _DRIFT)
    # Of half-lives that do about as well, the longest gives the steadiest counts.
    half_life = int(half_lives[gains >= gains.max() - 0.02].max()) if drifts else longest

    # The median of several stretches, so that a long silence does not count.
    stretches = np.diff(np.quantile(events.times[order[len(order) // 2 :]], np.linspace(0, 1, 6)))
    seconds_per_event = max(float(np.median(stretches)), 1.0) / max(len(order) / 10, 1)
    seconds = HORIZON_SHARE * events.counted.sum() * seconds_per_event
    unit = 7 * DAY if seconds >= 4 * DAY else DAY if seconds >= DAY / 2 else 1
    return Pace(True, drifts, half_life, seconds_per_event, max(round(seconds / unit), 1) * unit)


@kernel
def _gains(products: np.ndarray, half_lives: np.ndarray) -> np.ndarray:
    """For each half-life, the mean log of how much likelier it makes an event than the counts of all time do."""
    size, first, gains = products.max() + 1, 4 * len(products) // 5, np.zeros(len(half_lives))
    for number, half_life in enumerate(half_lives):
        faded, updated, counts, total = np.zeros(size), np.zeros(size), np.zeros(size), 1e-9
        for tick, product in enumerate(products):
            faded[product] *= 0.5 ** min((tick - updated[product]) / half_life, 100.0)
            if tick >= first:
                overall = (counts[product] + 0.5) / (tick + 0.5 * size)
                gains[number] += math.log(_RECENT_WEIGHT * faded[product] / total / overall + 1 - _RECENT_WEIGHT)
            faded[product], updated[product], counts[product] = faded[product] + 1, tick, counts[product] + 1
            total = total * 0.5 ** (1 / half_life) + 1
    return gains / (len(products) - first)
