"""The diversify stage: turns a batch's scored candidates into lists, under its boosts, pins, caps and lambdas."""

import numpy as np

from polyrec.pipeline.batch import Batch, Lists
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.eligibility import Eligibility, eligible_from
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.candidates.retrieval import BITS
from polyrec.pipeline.diversify.aggregator import Constraints, aggregate
from polyrec.pipeline.diversify.reserving import NEW_ITEM, reserve
from polyrec.pipeline.diversify.rules import Rules
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.users.interests import Interests

_NO_GAINS, _NO_CODES, _NO_CAPS = np.zeros(0, np.float32), np.zeros((0, 0), np.int32), np.zeros(0, np.int64)
_TRIED_OUT = BITS["new_items"]
_LAST_RESORT = 1e5  # in log-odds, and more than all boosts together


def arrange(model: Model, batch: Batch, interests: Interests, candidates: Candidates, scores: np.ndarray) -> Lists:
    """It updates the candidates' variants and scores.

    Rules may tell a product's variants apart, such as by colour, so these compete for the product's one place.
    """
    rules, catalogue = batch.rules, model.catalogue
    if (rules.boosts or rules.asked_pins or rules.caps) and "group_id" in catalogue.field_names:
        starts, items, places = variants(candidates.starts, candidates.items, rules.eligibility)
    else:
        starts, items, places = candidates.starts, candidates.items, np.arange(len(scores))
    constraints = rules.gains(items) if rules.boosts else _NO_GAINS, rules.pins, *cap_codes(rules, items)
    pool = candidates.items, candidates.nearest, candidates.sources, scores
    asked = batch.sizes, batch.lambdas, interests.shown_as, interests.claims
    return Lists(*_arrange(starts, items, places, *pool, *asked, *constraints, model.groups, model.scratch.affinity))


def cap_codes(rules: Rules, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[caps, items] of codes, and the caps."""
    if not rules.caps:
        return _NO_CODES, _NO_CAPS
    return np.array([rules.codes(field, items) for field in rules.caps]), np.array(list(rules.caps.values()))


@kernel
def variants(starts: np.ndarray, firsts: np.ndarray, eligibility: Eligibility) -> tuple[np.ndarray, ...]:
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
    nearest: np.ndarray,
    sources: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    lambdas: np.ndarray,
    shown_as: np.ndarray,
    claims: np.ndarray,
    gains: np.ndarray,
    pins: np.ndarray,
    codes: np.ndarray,
    caps: np.ndarray,
    categories: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The fields of Lists."""
    ends, chosen, causes = (
        np.zeros(len(sizes) + 1, np.int64),
        np.empty(sizes.sum(), np.int64),
        np.empty(sizes.sum(), np.int8),
    )
    for user in range(len(sizes)):
        start, size, n, new_items = starts[user], starts[user + 1] - starts[user], sizes[user], 0
        own_items, own_places = items[start : start + size], places[start : start + size]
        merits, own_categories, labels = np.empty(size, np.float32), np.empty(size, np.int32), np.zeros(size, np.int64)
        for at, place in enumerate(own_places):
            gain = gains[start + at] if len(gains) else np.float32(0)
            merits[at], own_categories[at] = scores[place] + gain, categories[own_items[at]]
            if nearest[place] >= 0:
                labels[at] = NEW_ITEM << (shown_as[user, nearest[place]] + 1)
            if sources[place] & _TRIED_OUT and gain >= 0:
                labels[at] |= NEW_ITEM
                new_items += not at or own_places[at - 1] != place
            if sources[place] == _TRIED_OUT:  # it would be no candidate otherwise, so it gets only a reserved place
                merits[at] -= _LAST_RESORT
        pinned = _pinned(pins, n, own_items, own_places)
        constraints = Constraints(pinned, *cap_groups(own_places, codes, start, caps))
        reservations = reserve(n, pinned, labels, new_items, claims[user])
        picks, why = aggregate(merits, own_categories, n, lambdas[user], constraints, reservations, counts)
        for step, pick in enumerate(picks):
            chosen[ends[user] + step], causes[ends[user] + step] = own_places[pick], why[step]
            shown[own_places[pick]] = own_items[pick]
        ends[user + 1] = ends[user] + len(picks)
        for at in range(size if len(gains) else 0):
            if shown[own_places[at]] == own_items[at]:
                scores[own_places[at]] += gains[start + at]
    return ends, chosen[: ends[-1]], causes[: ends[-1]]


@kernel
def _pinned(pins: np.ndarray, n: int, items: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Of two pins for one position, the later moves down. Of two for one product, the higher counts."""
    pinned, taken = np.full(n if len(pins) else 0, -1), np.zeros(len(items) if len(pins) else 0, np.bool_)
    for pin in range(len(pins)):
        position, found = pins[pin, 1], -1
        while position < n and pinned[position] >= 0:
            position += 1
        for at in range(len(items) if position < n else 0):
            found = max(found, at if items[at] == pins[pin, 0] else -1)
        if found >= 0 and not taken[places[found] - places[0]]:
            pinned[position], taken[places[found] - places[0]] = found, True
    return pinned


@kernel
def cap_groups(places: np.ndarray, codes: np.ndarray, start: int, caps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups and caps of Constraints, from the codes at `start` on. One cap allows one variant of each product."""
    has_variants = len(places) > 0 and places[-1] - places[0] + 1 < len(places)
    count, slots = len(caps) + has_variants, 1
    groups, limits = np.empty((count, len(places)), np.int64), np.ones(count, np.int64)
    for at in range(len(places) if has_variants else 0):
        groups[-1, at] = places[at] - places[0]
    while slots < 2 * len(places):
        slots *= 2
    for cap in range(len(caps)):
        # A value's group is the first candidate that has it, found by open addressing.
        firsts, limits[cap] = np.full(slots, -1, np.int32), caps[cap]
        for at in range(len(places)):
            code = codes[cap, start + at]
            slot = (code * 0x61C88647 >> 12) & (slots - 1)
            while firsts[slot] >= 0 and codes[cap, start + firsts[slot]] != code:
                slot = (slot + 1) & (slots - 1)
            if firsts[slot] < 0:
                firsts[slot] = at
            groups[cap, at] = firsts[slot] if code >= 0 else -1
    return groups, limits
