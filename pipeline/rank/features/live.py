"""What the live state says of a candidate: its counts, its age, what it follows, and who chooses it."""

import math

import numpy as np

from polyrec.pipeline.kernel import kernel, lean, prefetch
from polyrec.pipeline.live.counts import (
    COUNT_COLUMNS,
    FIRST_CHOSEN,
    HALF_LIVES,
    LEVELS,
    OPENER_LEVELS,
    UPDATED,
    Counts,
    now_tick,
    read_counts,
    surge,
)
from polyrec.pipeline.live.pairs import COLUMNS, FAST_LEVEL, SIZE, SLOW_LEVEL, PairTable, units
from polyrec.pipeline.rank.features.definition import Inputs, features, mark, unmark

_LEAST_PEOPLE = 0.3  # added to a count before its log is taken
_FOLLOWED, _FOLLOWED_DECAY, _SPREAD_DECAY = 12, 0.6, 0.9
_PRIOR_PEOPLE = 2.0  # a row that few people filled gives small shares
_LEAST_SHARE = 0.002
_POPULAR_WEIGHT = 0.3  # of popularity beside followers, in the plain blend of the two
_PAIR_NAMES = ("after_fast", "after_slow", "before_fast", "before_slow")
_CONTEXT_PRIOR = 3.0  # people


@features(
    *(f"people_{half_life:g}" for half_life in HALF_LIVES),
    *(f"openers_{half_life:g}" for half_life in HALF_LIVES[:OPENER_LEVELS]),
    "popular_now",
    "live_age",
    "idle_age",
    live=True,
)
def counts(out: np.ndarray, inputs: Inputs) -> None:
    """Logs of its people at each half-life, its share on the popular list, and the time since its first and last."""
    _counts(out, inputs.candidates.products, inputs.model.live.counts, inputs.model.popularity.overall.scores)
    np.log(out, out=out)


@kernel
def _counts(out: np.ndarray, products: np.ndarray, state: Counts, popular: np.ndarray) -> None:
    people, ticks, totals, half_life = state
    faded, scales, tick = np.empty(COUNT_COLUMNS), np.empty(COUNT_COLUMNS), now_tick(state)
    for column in range(COUNT_COLUMNS):
        # To the total of an endless log, so that a count means the same early and late in a short one.
        scales[column] = HALF_LIVES[column % LEVELS] * half_life / math.log(2) / max(totals[column], 1.0)
    prefetch(people, products)
    prefetch(ticks, products)
    for at, product in enumerate(products):
        idle = (tick - ticks[product, UPDATED]) / half_life
        read_counts(people, product, idle, faded)
        for column in range(COUNT_COLUMNS):
            out[at, column] = faded[column] * scales[column] + _LEAST_PEOPLE
        age = (tick - ticks[product, FIRST_CHOSEN]) / half_life if ticks[product, FIRST_CHOSEN] else 0.0
        out[at, COUNT_COLUMNS] = math.exp(popular[product])
        out[at, COUNT_COLUMNS + 1] = 0.02 + min(age, HALF_LIVES[-1] / 4)
        out[at, COUNT_COLUMNS + 2] = 0.002 + min(idle, HALF_LIVES[-1] / 4)


@features(live=True, surge=1.0)
def surges(out: np.ndarray, inputs: Inputs) -> None:
    """The log of how far its latest count outruns its long one, beyond chance."""
    if len(inputs.model.popularity.rising):
        _surges(out, inputs.candidates.products, inputs.model.live.counts)


@kernel
def _surges(out: np.ndarray, products: np.ndarray, state: Counts) -> None:
    people, ticks, totals, half_life = state
    faded, tick = np.empty(COUNT_COLUMNS), now_tick(state)
    prefetch(people, products)
    for at, product in enumerate(products):
        if people[product, 0] > 1:
            read_counts(people, product, (tick - ticks[product, UPDATED]) / half_life, faded)
            out[at, 0] = surge(faded, totals)


@features(
    *(f"last_{name}" for name in _PAIR_NAMES),
    *(f"recent_{name}" for name in _PAIR_NAMES),
    "followed_widely",
    "follower_lift",
    live=True,
    follower_surge=1.0,
)
def followers(out: np.ndarray, inputs: Inputs) -> None:
    """Its share of what people chose after or before the last product, and the recent ones, as log(1 + share / least).

    `followed_widely` grows with the number of recent products that lead to it. `follower_lift` plus `popular_now` is
    the log of a plain blend of followers and popularity. `follower_surge` counts the people beyond the first.
    """
    model, users, pool = inputs.model, inputs.users, inputs.candidates
    if model.live.followers.claims[0] and users.starts[-1]:
        state = model.live.followers, model.live.tick, model.live.counts.half_life, model.popularity.overall.scores
        scratch = model.scratch.slots, np.empty(COLUMNS, np.float32)
        _followers(out, pool.starts, pool.products, users.starts, users.products, *state, *scratch)
        np.log1p(out, out=out)


@lean
def _followers(
    out: np.ndarray,
    starts: np.ndarray,
    products: np.ndarray,
    past_starts: np.ndarray,
    past: np.ndarray,
    table: PairTable,
    tick: float,
    half_life: float,
    popular: np.ndarray,
    slots: np.ndarray,
    scales: np.ndarray,
) -> None:
    row_of, heads, members, weights, totals, _ = table
    for user in range(len(starts) - 1):
        mark(products, starts[user], starts[user + 1], slots)
        last, recency, spread = past_starts[user + 1] - 1, np.float32(1), np.float32(1)
        for event in range(last, max(past_starts[user] - 1, last - _FOLLOWED), -1):
            if past[event] in past[event + 1 : last + 1]:
                continue
            row = row_of[past[event]] - 1
            if row >= 0:
                fast, slow = units(totals, row, tick, half_life)
                for column in range(COLUMNS):
                    scales[column] = 1 / (totals[row, column] + _PRIOR_PEOPLE * (slow if column % 2 else fast))
                for member in range(heads[row, SIZE]):
                    at = slots[members[row, member]] - 1
                    if at >= 0:
                        shares = np.float32(0)
                        for column in range(COLUMNS):
                            share = weights[row, member, column] * scales[column]
                            out[at, column] += share * np.float32((event == last) / _LEAST_SHARE)
                            out[at, COLUMNS + column] += share * recency * np.float32(1 / _LEAST_SHARE)
                            shares += share * np.float32(1 / COLUMNS)
                        out[at, 2 * COLUMNS] += spread * math.sqrt(shares * np.float32(1 / _LEAST_SHARE))
                        out[at, 2 * COLUMNS + 1] += recency * shares
                        people = (weights[row, member, 0] + weights[row, member, 2]) / fast
                        out[at, 2 * COLUMNS + 2] += recency * max(people - 1.5, 0)
            recency, spread = recency * np.float32(_FOLLOWED_DECAY), spread * np.float32(_SPREAD_DECAY)
        for at in range(starts[user], starts[user + 1]):
            slots[products[at]] = 0
            if out[at, 2 * COLUMNS + 1]:
                out[at, 2 * COLUMNS + 1] /= _POPULAR_WEIGHT * math.exp(popular[products[at]]) + 1e-5


@features("context_lift_fast", "context_lift_slow", live=True)
def context(out: np.ndarray, inputs: Inputs) -> None:
    """The log of how much more people in the request's context choose it, summed over the context's fields."""
    model, pool = inputs.model, inputs.candidates
    if model.live.contexts.claims[0]:
        live = model.live.contexts, model.live.counts
        _context(out, pool.starts, pool.products, inputs.users.context, *live, model.scratch.slots)


@kernel
def _context(
    out: np.ndarray,
    starts: np.ndarray,
    products: np.ndarray,
    tokens: np.ndarray,
    table: PairTable,
    state: Counts,
    slots: np.ndarray,
) -> None:
    row_of, heads, members, weights, totals, _ = table
    people, ticks, everyone, half_life = state
    faded, tick, shares = np.empty(COUNT_COLUMNS), now_tick(state), np.empty((len(products), 2))
    chosen = np.zeros((len(products), 2))
    for at, product in enumerate(products):
        read_counts(people, product, (tick - ticks[product, UPDATED]) / half_life, faded)
        shares[at, 0], shares[at, 1] = (
            faded[FAST_LEVEL] / everyone[FAST_LEVEL],
            faded[SLOW_LEVEL] / everyone[SLOW_LEVEL],
        )
    for user in range(len(starts) - 1):
        mark(products, starts[user], starts[user + 1], slots)
        for token in tokens[user]:
            row = row_of[token] - 1
            if row >= 0:
                unit = units(totals, row, tick, half_life)
                for member in range(heads[row, SIZE]):
                    at = slots[members[row, member]] - 1
                    if at >= 0:
                        for pace in range(2):
                            chosen[at, pace] = (weights[row, member, pace] + weights[row, member, 2 + pace]) / unit[
                                pace
                            ]
                for at in range(starts[user], starts[user + 1]):
                    for pace in range(2):
                        expected = shares[at, pace] * (totals[row, pace] + totals[row, 2 + pace]) / unit[pace]
                        out[at, pace] += math.log((chosen[at, pace] + _CONTEXT_PRIOR) / (expected + _CONTEXT_PRIOR))
                        chosen[at, pace] = 0
        unmark(products, starts[user], starts[user + 1], slots)
