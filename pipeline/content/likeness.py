"""Which products read like those of a history, and how much."""

from typing import NamedTuple

import numpy as np

from polyrec.pipeline.candidates.voting import elect, vote
from polyrec.pipeline.content.embeddings import EMBEDDING_UNIT, EMBEDDING_WIDTH
from polyrec.pipeline.content.postings import RECENT_BUCKETS, RECENT_PER_BUCKET, WEIGHT_BITS, WEIGHT_MASK, WEIGHT_UNIT
from polyrec.pipeline.content.words import TERMS_PER_PRODUCT, Words
from polyrec.pipeline.kernel import kernel, kth_largest, prefetch

LAST, MEAN, NEAREST = range(3)  # the columns of `likeness`
EVERY_PRODUCT = np.zeros(0, np.uint8)
_PAST = 16  # distinct products that speak for a history
_REACH = 100  # events
_FADING = (1 + np.arange(_PAST)) ** -0.7
_SLOTS = 4096
_MOST_TERMS = _PAST * TERMS_PER_PRODUCT + 1
_POSTINGS_PER_RESULT = 24
_LEAST_TERMS = 12  # whose postings are read, and one more for each result


class ProductHistories(NamedTuple):
    """History i is products[starts[i] : starts[i + 1]], oldest first."""

    starts: np.ndarray
    products: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_each(cls, products: np.ndarray) -> "ProductHistories":
        return cls(np.arange(len(products) + 1), products.astype(np.int32), np.ones(len(products), np.float32))


@kernel
def _recent_products(products: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct and newest first, with their shares of the history."""
    past, shares, size, total = np.empty(_PAST, np.int32), np.zeros(_PAST, np.float32), 0, 1e-9
    for at in range(len(products) - 1, max(len(products) - _REACH, 0) - 1, -1):
        place = 0
        while place < size and past[place] != products[at]:
            place += 1
        if place < _PAST:
            past[place], size = products[at], max(size, place + 1)
            shares[place] = max(shares[place], _FADING[place] * np.sqrt(weights[at]))
    for share in shares:
        total += float(share)
    for place in range(size):
        shares[place] /= total
    return past[:size], shares


@kernel
def _slot(slots: np.ndarray, held: np.ndarray, term: int) -> np.uint32:
    """Where a term's place in `held` is, or would go. Place 0 stands for none."""
    slot = np.uint32(term & (_SLOTS - 1))
    while slots[slot] and held[slots[slot]] != term:
        slot = np.uint32((slot + 1) & (_SLOTS - 1))
    return slot


@kernel
def _profile(past: np.ndarray, terms: np.ndarray, slots: np.ndarray, held: np.ndarray, weights: np.ndarray) -> int:
    """Lists the past products' terms in `held` from place 1, with a weight for each product; returns their end."""
    prefetch(terms, past)
    slots[:], end = 0, 1
    for back, product in enumerate(past):
        for column in range(TERMS_PER_PRODUCT):
            entry = terms[product, column]
            if not entry:
                break
            slot = _slot(slots, held, entry >> WEIGHT_BITS)
            if not slots[slot]:
                slots[slot], held[end] = end, entry >> WEIGHT_BITS
                for other in range(_PAST):
                    weights[end, other] = 0
                end += 1
            weights[slots[slot], back] = (entry & WEIGHT_MASK) / WEIGHT_UNIT**2
    return end


@kernel
def _room() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty(_SLOTS, np.uint16), np.empty(_MOST_TERMS, np.uint32), np.empty((_MOST_TERMS, _PAST), np.float32)


@kernel
def _blend_embeddings(alike: np.ndarray, products: np.ndarray, past: np.ndarray, embeddings: np.ndarray) -> None:
    """Where both products have an embedding, its cosine is half of their likeness."""
    prefetch(embeddings, products)
    for back, other in enumerate(past):
        for at, product in enumerate(products):
            total = np.int32(0)
            for column in range(EMBEDDING_WIDTH):
                total = np.int32(total + np.int32(embeddings[product, column]) * np.int32(embeddings[other, column]))
            if total:
                alike[at, back] = (alike[at, back] + total / EMBEDDING_UNIT**2) / 2


@kernel
def _likeness(
    out: np.ndarray,
    starts: np.ndarray,
    candidates: np.ndarray,
    histories: tuple[np.ndarray, ...],
    terms: np.ndarray,
    embeddings: np.ndarray,
) -> None:
    history_starts, history, event_weights = histories
    slots, held, weights = _room()
    for user in range(len(starts) - 1):
        events = slice(history_starts[user], history_starts[user + 1])
        past, shares = _recent_products(history[events], event_weights[events])
        if not len(past):
            continue
        products = candidates[starts[user] : starts[user + 1]]
        prefetch(terms, products)
        _profile(past, terms, slots, held, weights)
        alike, shared = np.zeros((len(products), _PAST), np.float32), np.empty(TERMS_PER_PRODUCT, np.uint32)
        for at in range(len(products)):
            product, count = np.uint32(products[at]), np.uint32(0)
            for column in range(TERMS_PER_PRODUCT):
                entry = terms[product, column]
                if not entry:
                    break
                # Collected first and without a branch, since the processor cannot guess which terms match.
                place = slots[np.uint32(entry >> WEIGHT_BITS & (_SLOTS - 1))]
                shared[count] = entry
                count = np.uint32(count + (place != 0))
            for match in range(count):
                entry = shared[match]
                place = slots[_slot(slots, held, entry >> WEIGHT_BITS)]
                if place:
                    weight = np.float32(entry & WEIGHT_MASK)
                    for back in range(_PAST):
                        alike[at, back] += weight * weights[place, back]
        if len(embeddings):
            _blend_embeddings(alike, products, past, embeddings)
        for at in range(len(products)):
            mean = nearest = np.float32(0)
            for back in range(_PAST):
                mean += shares[back] * alike[at, back]
            for back in range(len(past)):
                nearest = max(nearest, alike[at, back])
            row = starts[user] + at
            out[row, LAST], out[row, MEAN], out[row, NEAREST] = alike[at, 0], mean, nearest


@kernel
def _strongest_terms(
    held: np.ndarray, weights: np.ndarray, end: int, shares: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` terms of a profile, with their weights averaged over the history."""
    strengths, terms, kept = np.zeros(end - 1, np.float32), np.empty(end - 1, np.int32), 0
    for place in range(1, end):
        strength = np.float32(0)
        for back in range(_PAST):
            strength += shares[back] * weights[place, back]
        strengths[place - 1] = strength
    bar = kth_largest(strengths.copy(), count) if len(strengths) > count else np.float32(0)
    for place in range(1, end):
        terms[kept], strengths[kept] = held[place], strengths[place - 1]
        kept += strengths[kept] >= bar
    return terms[:kept], strengths[:kept]


@kernel
def _reading_depths(strengths: np.ndarray, lengths: np.ndarray, budget: int) -> np.ndarray:
    """How far each term reads its postings: the further the more it weighs. What a short list leaves goes to others."""
    reach = 0.0
    for _ in range(3):
        spare, cut = float(budget), 0.0
        for at in range(len(strengths)):
            whole = lengths[at] <= reach * strengths[at] ** 2
            spare -= whole * lengths[at]
            cut += (not whole) * strengths[at] ** 2
        reach = spare / cut if cut else reach
    depths = np.empty(len(strengths), np.int64)
    for at in range(len(strengths)):
        depths[at] = min(reach * strengths[at] ** 2, budget) + 1 if reach else budget
    return depths


@kernel
def _most_alike(
    histories: tuple[np.ndarray, ...],
    counts: np.ndarray,
    blocked: tuple[np.ndarray, np.ndarray],
    allowed: np.ndarray,
    terms: np.ndarray,
    postings: tuple[np.ndarray, ...],
    recent: np.ndarray,
    votes: np.ndarray,
) -> np.ndarray:
    (history_starts, history, event_weights), (blocked_starts, blocked_products) = histories, blocked
    starts, posted, posted_weights = postings
    rows, (slots, held, weights) = np.full((len(counts), counts.max()), -1, np.int32), _room()
    for user in range(len(rows)):
        events = slice(history_starts[user], history_starts[user + 1])
        past, shares = _recent_products(history[events], event_weights[events])
        if not len(past):
            continue
        end = _profile(past, terms, slots, held, weights)
        chosen, strengths = _strongest_terms(held, weights, end, shares, _LEAST_TERMS + counts[user])
        firsts, lengths = np.zeros(len(chosen), np.int64), np.zeros(len(chosen), np.int64)
        for place, term in enumerate(chosen):
            if term + 1 < len(starts):
                firsts[place], lengths[place] = starts[term], starts[term + 1] - starts[term]
        prefetch(posted, firsts)
        prefetch(posted_weights, firsts)
        depths, room = _reading_depths(strengths, lengths, _POSTINGS_PER_RESULT * counts[user]), 1
        for place in range(len(chosen)):
            room += min(depths[place], lengths[place]) + RECENT_PER_BUCKET * (len(recent) > 0)
        found, size = np.empty(room, np.int32), 0
        for place, term in enumerate(chosen):
            strength, part = strengths[place], depths[place]
            for at in range(firsts[place], firsts[place] + min(part, lengths[place])):
                size = vote(np.uint32(posted[at]), strength * posted_weights[at], votes, found, size)
            for at in range(RECENT_PER_BUCKET if len(recent) else 0):
                entry, product = recent[term % RECENT_BUCKETS, at, 0], recent[term % RECENT_BUCKETS, at, 1]
                if not entry or not part:
                    break
                if entry >> WEIGHT_BITS == term:
                    size, part = vote(product, strength * np.float32(entry & WEIGHT_MASK), votes, found, size), part - 1
        for product in found[: size if len(allowed) else 0]:
            votes[product] *= allowed[product >> 3] >> (product & 7) & 1
        unwanted = blocked_products[blocked_starts[user] : blocked_starts[user + 1]]
        elect(found[:size], unwanted, votes, rows[user, : counts[user]])
    return rows


def likeness(
    out: np.ndarray, words: Words, histories: ProductHistories, starts: np.ndarray, products: np.ndarray
) -> None:
    """For products[starts[i] : starts[i + 1]], writes their likeness to history i. It is about 1 for the same text."""
    _likeness(out, starts, products, tuple(histories), words.terms, words.embeddings)


def most_alike(
    words: Words,
    histories: ProductHistories,
    counts: np.ndarray,
    blocked: tuple[np.ndarray, np.ndarray],
    allowed: np.ndarray,
    votes: np.ndarray,
) -> np.ndarray:
    """Up to counts[i] products for history i, roughly best first and padded with -1. The cost follows the count.

    `blocked` is starts and products, as in ProductHistories. `allowed` is a little-endian bitmap of products, or empty.
    `votes` has a float32 zero for each product, also afterwards.
    """
    postings = tuple(words.postings)
    return _most_alike(tuple(histories), counts, blocked, allowed, words.terms, postings, words.recent, votes)
