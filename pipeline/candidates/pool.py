"""Merges what the sources propose into each user's candidates: eligible, distinct, scored, and tagged by source."""

import math
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.candidates.eligibility import Eligibility, eligible_from
from polyrec.pipeline.candidates.pooling import pooled
from polyrec.pipeline.kernel import inner, kernel, kth_largest, lean, prefetch

# Which of a source's eligible proposals join the pool.
FIRST = 0  # those that it names first
BEST = 1  # those with the best retrieval scores
LIFTABLE = 2  # of the first, those that lambda could lift into the list
LEAST_PENALTY = 0.5  # in log-odds; a lambda that costs the last item less needs no further categories
_SCAN_CHUNK = 2048
_BLOCKED = -1
_KEPT_OF_A_TASTE = 3


class Candidates(NamedTuple):
    """User u's candidates are at starts[u] : starts[u + 1] of the other arrays."""

    starts: np.ndarray
    products: np.ndarray
    items: np.ndarray  # the variant to show
    scores: np.ndarray  # the retrieval score, or the log share on a list without interests
    shifts: np.ndarray  # what steering adds to it
    nearest: np.ndarray  # the nearest interest, or -1
    sources: np.ndarray  # a bit for each source that proposed it

    def of(self, user: int) -> slice:
        return slice(self.starts[user], self.starts[user + 1])


class Offers(NamedTuple):
    """All the sources' proposals, laid end to end."""

    products: np.ndarray
    layout: np.ndarray  # per offer: its start, its width, the step between users' rows, its rule, and its source's bit
    quotas: np.ndarray  # [offers, users]


class Scoring(NamedTuple):
    """How users score products. Without interests, that is by popularity."""

    interests: np.ndarray
    offsets: np.ndarray
    steering: np.ndarray
    pooling: int
    per_level: int
    vectors: np.ndarray
    popularity: np.ndarray
    shown_as: np.ndarray
    claims: np.ndarray


@kernel
def fill_pool(
    offers: Offers,
    sizes: np.ndarray,
    lambdas: np.ndarray,
    blocked_starts: np.ndarray,
    blocked: np.ndarray,
    eligibility: Eligibility,
    scoring: Scoring,
    categories: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The fields of Candidates. `slots` holds each of the present user's candidates' places, plus 1."""
    room, end = offers.quotas.sum() + _SCAN_CHUNK, 0
    pool = Candidates(
        np.zeros(len(sizes) + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
        np.empty(room, np.float32),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
    )
    starts, products, items, scores, shifts, nearest, sources = pool
    logits = np.empty(scoring.offsets.shape[1], np.float32)
    for user in range(len(sizes)):
        for at in range(blocked_starts[user], blocked_starts[user + 1]):
            slots[blocked[at]] = _BLOCKED
        for offer in range(len(offers.layout)):
            first, width, step, rule, bit = offers.layout[offer]
            proposed = offers.products[first + user * step : first + user * step + width]
            start, quota, bar = end, offers.quotas[offer, user], -np.inf
            if rule == LIFTABLE and quota:
                bar = _bar_under_lambda(pool, starts[user], end, sizes[user], lambdas[user], categories, counts)
            if not quota or bar == np.inf:
                continue
            chunk = _SCAN_CHUNK if rule == BEST else max(width, 1)
            for at in range(0, width, chunk):
                limit = chunk if rule == BEST else quota
                admitted = _admit(proposed[at : at + chunk], limit, bit, pool, end, eligibility, slots)
                end = _score(pool, end, admitted, user, bar, scoring, slots, logits)
                if end - start > quota:
                    end = _keep_best(pool, start, end, quota, scoring.shown_as[user], scoring.claims[user], slots)
        for at in range(blocked_starts[user], blocked_starts[user + 1]):
            slots[blocked[at]] = 0
        for at in range(starts[user], end):
            slots[products[at]] = 0
        starts[user + 1] = end
    return starts, products[:end], items[:end], scores[:end], shifts[:end], nearest[:end], sources[:end]


@lean
def _admit(
    proposed: np.ndarray, limit: int, bit: int, pool: Candidates, end: int, eligibility: Eligibility, slots: np.ndarray
) -> int:
    """Tags the first `limit` eligible products, and appends those that are new. Negative ones are padding."""
    products, items, sources, first_variant = pool.products, pool.items, pool.sources, eligibility.first_variant
    for product in proposed:
        if not limit:
            break
        if product < 0 or slots[product] == _BLOCKED:
            continue
        if slots[product]:
            limit -= not sources[slots[product] - 1] & bit
            sources[slots[product] - 1] |= bit
            continue
        item = eligible_from(first_variant[product], eligibility)
        if item >= 0:
            products[end], items[end], sources[end], slots[product] = product, item, bit, end + 1
            end, limit = end + 1, limit - 1
    return end


@lean
def _score(
    pool: Candidates,
    start: int,
    end: int,
    user: int,
    bar: float,
    scoring: Scoring,
    slots: np.ndarray,
    logits: np.ndarray,
) -> int:
    """Scores newly admitted candidates, and drops those of muted interests or not above the bar."""
    _, products, items, scores, shifts, nearest, sources = pool
    interests, offsets, steering, vectors = scoring.interests[user], scoring.offsets, scoring.steering, scoring.vectors
    kept, hopeless = start, bar - math.log(max(len(interests), 1))  # pooling adds no more than that to the best logit
    prefetch(vectors, products[start : end if len(interests) else start])
    for at in range(start, end):
        product, winner, shift = products[at], -1, np.float32(0)
        if len(interests):
            winner = 0
            for interest in range(len(interests)):
                logits[interest] = inner(interests, interest, vectors, product) + offsets[user, interest]
                if logits[interest] > logits[winner]:
                    winner = interest
            value, shift = logits[winner], steering[user, winner]
            if value + shift > hopeless:
                value = pooled(logits, value, scoring.pooling, scoring.per_level)
        else:
            value = scoring.popularity[product]
        slots[product] = 0
        if not value + shift <= bar:
            products[kept], items[kept], sources[kept], slots[product] = product, items[at], sources[at], kept + 1
            scores[kept], shifts[kept], nearest[kept] = value, shift, winner
            kept += 1
    return kept


@kernel
def _keep_best(
    pool: Candidates, start: int, end: int, count: int, shown_as: np.ndarray, claims: np.ndarray, slots: np.ndarray
) -> int:
    """The best few of each taste that has a claim to places stay, whatever their scores."""
    _, products, items, scores, shifts, nearest, sources = pool
    values = np.empty(end - start, np.float32)
    for at in range(start, end):
        values[at - start] = scores[at] + shifts[at]
    for _ in range(_KEPT_OF_A_TASTE if claims.any() else 0):
        bests, places = np.full(len(claims), -np.inf, np.float32), np.full(len(claims), -1)
        for place, value in enumerate(values):
            taste = shown_as[nearest[start + place]]
            if bests[taste] < value < np.inf:
                bests[taste], places[taste] = value, place
        for taste, place in enumerate(places):
            if place >= 0 and claims[taste]:
                values[place] = np.inf
    bar, ties, kept = kth_largest(values.copy(), count), count, start
    for value in values:
        ties -= value > bar
    for at in range(start, end):
        stays = (values[at - start] > bar) | ((values[at - start] == bar) & (ties > 0))
        products[kept], items[kept], sources[kept] = products[at], items[at], sources[at]
        scores[kept], shifts[kept], nearest[kept] = scores[at], shifts[at], nearest[at]
        slots[products[kept]] = (kept + 1) * stays
        kept, ties = kept + stays, ties - (values[at - start] == bar)
    return kept


@kernel
def _bar_under_lambda(
    pool: Candidates, start: int, end: int, n: int, diversity: float, categories: np.ndarray, counts: np.ndarray
) -> float:
    """The score above which a product of another category could enter the list; infinite if none could."""
    items, same_pairs, values = pool.items, 0.0, np.empty(end - start, np.float32)
    for at in range(start, end):
        values[at - start] = pool.scores[at] + pool.shifts[at]
        if categories[items[at]] >= 0:
            same_pairs += 2 * counts[categories[items[at]], 0] + 1
            counts[categories[items[at]], 0] += 1
    for at in range(start, end):
        counts[max(categories[items[at]], 0), 0] = 0
    # About the penalty that the list's last item pays, were the list drawn from the present candidates.
    penalty = diversity * n * same_pairs / max(end - start, 1) ** 2
    return kth_largest(values, min(n + n // 2, end - start)) - penalty if penalty >= LEAST_PENALTY else np.inf
