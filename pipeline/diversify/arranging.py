"""The diversify stage: turns a batch's scored candidates into lists, under its boosts, pins, caps and lambdas."""

import numpy as np

from polyrec.pipeline.batch import Batch, Lists
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.eligibility import Eligibility, eligible_from
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.diversify.aggregator import Constraints, aggregate
from polyrec.pipeline.kernel import kernel

_NO_CODES, _NO_CAPS = np.zeros((0, 0), np.int32), np.zeros(0, np.int64)


def arrange(model: Model, batch: Batch, candidates: Candidates, scores: np.ndarray) -> Lists:
    """It updates the candidates' variants and scores.

    Rules may tell a product's variants apart, such as by colour, so these compete for the product's one place.
    """
    rules, catalogue = batch.rules, model.catalogue
    if len(rules.boosts) or len(rules.pins) or rules.caps:
        starts, items, places = _variants(candidates.starts, candidates.items, rules.eligibility)
    else:
        starts, items, places = candidates.starts, candidates.items, np.arange(len(scores))
    codes, caps = _NO_CODES, _NO_CAPS
    if rules.caps:
        codes = np.array([catalogue.code_column(field)[items] for field in rules.caps])
        caps = np.array(list(rules.caps.values()))
    variants, constraints = (starts, items, places), (rules.boosts, rules.pins, codes, caps)
    shared = catalogue.arrays.category, model.scratch.affinity
    return Lists(*_arrange(*variants, candidates.items, scores, batch.sizes, batch.lambdas, *constraints, *shared))


@kernel
def _variants(starts: np.ndarray, firsts: np.ndarray, eligibility: Eligibility) -> tuple[np.ndarray, ...]:
    """Where each user's begin, every eligible item of the candidates, and its product's place among them."""
    ends = np.zeros(len(firsts) + 1, np.int64)
    for place, item in enumerate(firsts):
        ends[place + 1] = ends[place]
        while item >= 0:
            ends[place + 1] += 1
            item = eligible_from(eligibility.next_variant[item], eligibility)
    items, places = np.empty(ends[-1], np.int32), np.empty(ends[-1], np.int64)
    for place, item in enumerate(firsts):
        for at in range(ends[place], ends[place + 1]):
            items[at], places[at] = item, place
            item = eligible_from(eligibility.next_variant[item], eligibility)
    return ends[starts], items, places


@kernel
def _arrange(
    starts: np.ndarray,
    items: np.ndarray,
    places: np.ndarray,
    shown: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    lambdas: np.ndarray,
    boosts: np.ndarray,
    pins: np.ndarray,
    codes: np.ndarray,
    caps: np.ndarray,
    categories: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The fields of Lists."""
    ends, chosen = np.zeros(len(sizes) + 1, np.int64), np.empty(sizes.sum(), np.int64)
    for user in range(len(sizes)):
        start, end = starts[user], starts[user + 1]
        own_items, own_places = items[start:end], places[start:end]
        boosted, own_categories = np.empty(end - start, np.float32), np.empty(end - start, np.int32)
        for at, item in enumerate(own_items):
            boosted[at] = scores[own_places[at]] + (boosts[item] if len(boosts) else np.float32(0))
            own_categories[at] = categories[item]
        pinned = _pinned(pins, sizes[user], own_items, own_places)
        constraints = Constraints(pinned, *cap_groups(own_places, codes, start, caps))
        picks = aggregate(boosted, own_categories, sizes[user], lambdas[user], constraints, counts)
        for step, pick in enumerate(picks):
            chosen[ends[user] + step], shown[own_places[pick]] = own_places[pick], own_items[pick]
        ends[user + 1] = ends[user] + len(picks)
        for at, item in enumerate(own_items):
            if shown[own_places[at]] == item:
                scores[own_places[at]] = boosted[at]
    return ends, chosen[: ends[-1]]


@kernel
def _pinned(pins: np.ndarray, n: int, items: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Of two pins for one position, the later moves down. Of two for one product, the higher counts."""
    pinned = np.full(n if len(pins) else 0, -1)
    for pin in range(len(pins)):
        position, found = pins[pin, 1], np.flatnonzero(items == pins[pin, 0])
        while position < n and pinned[position] >= 0:
            position += 1
        if position < n and len(found) and places[found[0]] not in places[pinned[pinned >= 0]]:
            pinned[position] = found[0]
    return pinned


@kernel
def cap_groups(places: np.ndarray, codes: np.ndarray, start: int, caps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups and caps of Constraints, from the codes at `start` on. One cap allows one variant of each product."""
    has_variants = len(places) > 0 and places[-1] - places[0] + 1 < len(places)
    groups, limits = (
        np.empty((len(caps) + has_variants, len(places)), np.int64),
        np.ones(len(caps) + has_variants, np.int64),
    )
    if has_variants:
        groups[-1] = places - places[0]
    for cap in range(len(caps)):
        # A value's group is the first candidate that has it, found by open addressing.
        firsts, limits[cap] = np.full(2 * len(places) + 1, -1), caps[cap]
        for at in range(len(places)):
            code = codes[cap, start + at]
            slot = (code * 40_503) % len(firsts)
            while firsts[slot] >= 0 and codes[cap, start + firsts[slot]] != code:
                slot = (slot + 1) % len(firsts)
            if firsts[slot] < 0:
                firsts[slot] = at
            groups[cap, at] = firsts[slot] if code >= 0 else -1
    return groups, limits
