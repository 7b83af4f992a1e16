"""The main source: a search for each interest or, without interests, the most popular products."""

import math

import numpy as np

from polyrec.pipeline.batch import DEEP, EXHAUSTIVE, Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.eligibility import SCAN_UP_TO, Eligibility, Selection, eligible_from
from polyrec.pipeline.candidates.pool import BEST, FIRST
from polyrec.pipeline.candidates.source import Proposals, source
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.users.interests import Interests

SPARE_WITHOUT_HISTORY = 130  # attributes and context say little, so any popular product could be the one
_SPARE_UNDER_LAMBDA, _FULL_PENALTY = 130, 20  # the latter is lambda times n
_DEEPER = 6  # times as deep and as wide, for a user whose first search fell short
_MOST_SEEN_ALLOWANCE = 1000
_SPARE_SHARE = 0.18


@source(most=200, least=24)
def search(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    """The quota comes on top of the list's length. A larger lambda needs more to choose from."""
    for_lambda = np.minimum(batch.lambdas * batch.sizes * (_SPARE_UNDER_LAMBDA / _FULL_PENALTY), _SPARE_UNDER_LAMBDA)
    spare = np.maximum(quotas if batch.personal else SPARE_WITHOUT_HISTORY, for_lambda.astype(np.int64))
    return [best_within(model, batch, interests, batch.rules.selection, batch.sizes + spare)]


def best_within(
    model: Model, batch: Batch, interests: Interests, selection: Selection, counts: np.ndarray
) -> Proposals:
    if selection.given is not None:
        return Proposals(selection.products, np.full(len(counts), selection.size), FIRST)
    if selection.narrow:
        return Proposals(selection.products, counts, BEST)
    if batch.reach == EXHAUSTIVE or (not batch.personal and selection is not batch.rules.selection):
        return Proposals(walk(model, batch, selection, counts), counts, BEST)
    if not batch.personal:
        return Proposals(batch.popular.leaders, counts, FIRST)
    return Proposals(_nearest(model, batch, interests, selection, counts), counts, BEST)


def walk(model: Model, batch: Batch, selection: Selection, counts: np.ndarray) -> np.ndarray:
    """Eligible products, the popular first: as many as are worth scoring, which in a large catalogue is not all."""
    most = np.diff(batch.users.blocked_starts).max() + (SCAN_UP_TO if batch.personal else counts.max())
    firsts = np.append(batch.popular.leaders, model.popularity.spread[:SCAN_UP_TO]).astype(np.int32)
    eligibility = batch.rules.eligibility._replace(allowed=selection.allowed)
    return _first_eligible(firsts, model.catalogue.product_count, most, eligibility, model.scratch.slots)


@kernel
def _first_eligible(
    firsts: np.ndarray, count: int, most: int, eligibility: Eligibility, slots: np.ndarray
) -> np.ndarray:
    found, size = np.empty(most, np.int32), 0
    for at in range(len(firsts) + count):
        product = firsts[at] if at < len(firsts) else at - len(firsts)
        if eligible_from(eligibility.first_variant[product], eligibility) >= 0 and not slots[product]:
            found[size], slots[product], size = product, 1, size + 1
            if size == most:
                break
    for product in found[:size]:
        slots[product] = 0
    return found[:size]


def _nearest(model: Model, batch: Batch, interests: Interests, selection: Selection, counts: np.ndarray) -> np.ndarray:
    (users, _, width), shards = interests.vectors.shape, model.shards
    factor = _DEEPER if batch.reach == DEEP else 1
    depths = _depths(counts, batch.users.blocked_starts, interests.offsets, interests.steering, shards.exact) * factor
    hits = shards.search(interests.vectors.reshape(-1, width), depths, selection.bitmap, factor * selection.rarity)
    return hits.reshape(users, -1).astype(np.int32)


@kernel
def _depths(
    counts: np.ndarray, blocked_starts: np.ndarray, offsets: np.ndarray, steering: np.ndarray, small: bool
) -> np.ndarray:
    """Each interest brings about its share of the shortlist and the seen items, or twice that where they overlap.

    They do in a small catalogue, and seldom in a large one.
    """
    depths, odds = np.empty(offsets.shape, np.int64), np.empty(offsets.shape[1])
    for user, count in enumerate(counts):
        wanted = count + min(blocked_starts[user + 1] - blocked_starts[user], _MOST_SEEN_ALLOWANCE)
        for interest in range(len(odds)):
            odds[interest] = math.exp(offsets[user, interest] + steering[user, interest])
        for interest in range(len(odds)):
            share = _SPARE_SHARE + odds[interest] / (odds.sum() + 1e-300)
            depths[user, interest] = 1 + wanted * min(share * (1 + small), 1.0)
    return depths.ravel()
