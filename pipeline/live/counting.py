"""The one function through which an event changes the live state, in serving and in training's replay alike."""

from typing import NamedTuple

import numpy as np

from polyrec.pipeline.kernel import inlined, kernel, lean
from polyrec.pipeline.live.counts import (
    COUNT_COLUMNS,
    FIRST_CHOSEN,
    HALF_LIVES,
    LEVELS,
    OPENER_LEVELS,
    UPDATED,
    Counts,
    read_counts,
)
from polyrec.pipeline.live.pairs import PairTable, add_pair

VISIT_SECONDS = 1800  # a longer pause ends a visit
AFTER, BEFORE = range(2)  # the kinds of `followers`
OPENING, LATER = range(2)  # the kinds of `contexts`: a visit's first click, and the others
NOBODY = 0
_MOST_PER_VISIT = 200  # beyond this, or the shortest half-life, it is a crawler
_ACROSS_VISITS = 0.3  # what a pair counts if its events are in different visits
_FINGERPRINT, _LAST_TIME, _VISIT_LENGTH, _VISIT_PRODUCTS, _RECENT = range(5)
_RECENT_PRODUCTS = 12


class LiveEvents(NamedTuple):
    """Positive events, in the order in which they count."""

    people: np.ndarray  # any 64-bit key for each owner, or NOBODY
    products: np.ndarray
    times: np.ndarray
    contexts: np.ndarray  # [events, fields] of tokens


class Memory(NamedTuple):
    """Who did what lately. Newer entries overwrite older ones, and none of it is ever saved."""

    visitors: np.ndarray
    counted: np.ndarray  # fingerprints of pairs of person and product


def empty_memory() -> Memory:
    return Memory(np.zeros((2**18, _RECENT + _RECENT_PRODUCTS), np.uint32), np.zeros(2**22, np.uint32))


class Activity(NamedTuple):
    latest: np.ndarray  # a ring of the products that were last counted, plus 1
    trends: np.ndarray  # per product: people, fading by the wall clock, and the time of the last
    trend_seconds: float  # their half-life


@kernel
def count_events(
    events: LiveEvents,
    product_keys: np.ndarray,
    memory: Memory,
    counts: Counts,
    activity: Activity,
    followers: PairTable,
    contexts: PairTable,
) -> None:
    """A person counts once for a product. Events without an owner are together one person in each half-life."""
    visitors, counted = memory
    totals, half_life = counts.totals, counts.half_life
    fades, faded = np.empty(COUNT_COLUMNS), np.empty(COUNT_COLUMNS)
    for column in range(COUNT_COLUMNS):
        fades[column] = 0.5 ** (1 / (half_life * HALF_LIVES[column % LEVELS]))
    for at in range(len(events.people)):
        product, time, tick = events.products[at], np.int64(events.times[at]), totals[COUNT_COLUMNS]
        owned = events.people[at] != NOBODY
        person = _scrambled(events.people[at] if owned else np.uint64(tick // half_life))
        is_new = _is_new(counted, _scrambled(person ^ product_keys[product]))
        if not owned:
            if is_new:
                _count(counts, activity, product, time, False, faded)
            continue
        row = _visitor(visitors, person, time)
        visitors[row, _VISIT_LENGTH] += is_new
        if is_new and visitors[row, _VISIT_LENGTH] <= min(_MOST_PER_VISIT, half_life * HALF_LIVES[0]):
            opens = visitors[row, _VISIT_PRODUCTS] == 0
            for column in range(COUNT_COLUMNS):
                totals[column] *= fades[column]
            totals[COUNT_COLUMNS] = tick = tick + 1
            _count(counts, activity, product, time, opens, faded)
            for back in range(_RECENT_PRODUCTS):
                earlier = np.int64(visitors[row, _RECENT + back]) - 1
                if earlier >= 0 and earlier != product:
                    weight = (1 if back < visitors[row, _VISIT_PRODUCTS] else _ACROSS_VISITS) / (back + 1)
                    add_pair(followers, earlier, np.int64(product), np.int64(AFTER), weight, tick, half_life)
                    add_pair(followers, np.int64(product), earlier, np.int64(BEFORE), weight, tick, half_life)
            for token in events.contexts[at]:
                if token:
                    add_pair(contexts, token, np.int64(product), OPENING if opens else LATER, 1.0, tick, half_life)
        _remember(visitors, row, product)


@inlined
def _scrambled(key: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    once = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    twice = (once ^ (once >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return twice ^ (twice >> np.uint64(31))


@inlined
def _place(key: np.uint64, size: int) -> tuple[np.int64, np.uint32]:
    """A row of a table, and a fingerprint that is not 0."""
    return np.int64(key % np.uint64(size)), np.uint32((key >> np.uint64(32)) | np.uint64(1))


@inlined
def _is_new(counted: np.ndarray, pair: np.uint64) -> bool:
    row, fingerprint = _place(pair, len(counted))
    before, counted[row] = counted[row], fingerprint
    return before != fingerprint


@inlined
def _visitor(visitors: np.ndarray, person: np.uint64, time: int) -> np.int64:
    """The person's row, with a new visit begun if the last one is over."""
    row, fingerprint = _place(person, len(visitors))
    if visitors[row, _FINGERPRINT] != fingerprint:
        visitors[row] = 0
    if abs(time - np.int64(visitors[row, _LAST_TIME])) > VISIT_SECONDS:
        visitors[row, _VISIT_LENGTH] = visitors[row, _VISIT_PRODUCTS] = 0
    visitors[row, _FINGERPRINT], visitors[row, _LAST_TIME] = fingerprint, time
    return row


@inlined
def _remember(visitors: np.ndarray, row: int, product: int) -> None:
    """Moves the product to the front of the person's recent ones."""
    back = 0
    while back < _RECENT_PRODUCTS - 1 and visitors[row, _RECENT + back] != product + 1:
        back += 1
    visitors[row, _VISIT_PRODUCTS] += back >= visitors[row, _VISIT_PRODUCTS]
    for column in range(_RECENT + back, _RECENT, -1):
        visitors[row, column] = visitors[row, column - 1]
    visitors[row, _RECENT] = product + 1


@lean
def _count(counts: Counts, activity: Activity, product: int, time: int, opens: bool, faded: np.ndarray) -> None:
    people, ticks, totals, half_life = counts
    tick = totals[COUNT_COLUMNS]
    read_counts(people, product, (tick - ticks[product, UPDATED]) / half_life, faded)
    for column in range(LEVELS + OPENER_LEVELS):
        added = column < LEVELS or opens
        people[product, column] = faded[column] + added
        totals[column] += added
    ticks[product, UPDATED] = tick
    ticks[product, FIRST_CHOSEN] = ticks[product, FIRST_CHOSEN] or tick

    latest, trends, trend_seconds = activity
    latest[0] = latest[0] % (len(latest) - 1) + 1  # the ring's first entry is its write position
    latest[latest[0]] = product + 1
    last = max(trends[product, 1], time)
    earlier = trends[product, 0] * 0.5 ** min((last - trends[product, 1]) / trend_seconds, 100.0)
    trends[product, 0], trends[product, 1] = earlier + 0.5 ** min((last - time) / trend_seconds, 100.0), last
