"""What a user's interests are about. It follows from their past alone, so no filter or rule changes it."""

import math

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.kernel import inner, kernel

SAME_INTEREST = 0.85  # the cosine above which two interests are shown and steered as one
RELATED = 0.5  # the cosine from which a product belongs to an interest, or goes with another product
_SUBJECT_MARGIN = 0.2  # in cosine
_FAVOURITES = 128


@kernel
def find_tastes(
    vectors: np.ndarray,
    behaviour: np.ndarray,
    lengths: np.ndarray,
    starts: np.ndarray,
    products: np.ndarray,
    favourites: np.ndarray,
    product_vectors: np.ndarray,
    first_variant: np.ndarray,
    item_groups: np.ndarray,
    votes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Interests.shown_as, .groups and .shares.

    Interests are compared by the past items that they are about, since training pushes their vectors apart. Two are
    one taste if those items point the same way, or mostly lie in the same group.
    """
    count, per_user = vectors.shape[:2]
    shown_as, groups = np.empty((count, per_user), np.int32), np.empty((count, per_user), np.int32)
    shares = np.zeros((count, per_user), np.float32)
    for user in range(count):
        past = behaviour[user, behaviour.shape[1] - lengths[user] :]
        cosines = _cosines(vectors[user], past)
        weights = _near_the_nearest(cosines)
        subjects = _subjects(weights, past)
        voters = products[max(starts[user], starts[user + 1] - len(past)) : starts[user + 1]]
        if not len(voters):  # virtual behaviour has no products, so each group's favourites stand in
            voters = favourites[:_FAVOURITES]
            weights = _near_the_nearest(_cosines(vectors[user], gathered(product_vectors, voters)))
        for interest in range(per_user):
            group = _commonest_group(weights[interest], voters, first_variant, item_groups, votes)
            shown_as[user, interest], groups[user, interest] = interest, group
            for earlier in range(interest):
                alike = inner(subjects, interest, subjects, earlier) > SAME_INTEREST
                if shown_as[user, earlier] == earlier and (alike or (group >= 0 and group == groups[user, earlier])):
                    shown_as[user, interest], groups[user, interest] = earlier, groups[user, earlier]
                    break
        total = 1e-9
        for step in range(len(past)):
            nearest, weight = 0, 1 / math.sqrt(len(past) - step)
            for interest in range(per_user):
                nearest = interest if cosines[interest, step] > cosines[nearest, step] else nearest
            shares[user, shown_as[user, nearest]] += weight
            total += weight
        for interest in range(per_user):
            shares[user, interest] /= total
    return shown_as, groups, shares


@kernel
def directions(vectors: np.ndarray) -> np.ndarray:
    """At length 1, and without their bias."""
    units = vectors.copy()
    for row in range(len(units)):
        units[row, WIDTH - 1] = 0
        scale = np.float32(1 / math.sqrt(inner(units, row, units, row) + 1e-12))
        for column in range(WIDTH):
            units[row, column] *= scale
    return units


@kernel
def gathered(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    gathered = np.empty((len(rows), WIDTH), np.float32)
    for at, row in enumerate(rows):
        for column in range(WIDTH):
            gathered[at, column] = vectors[row, column]
    return gathered


@kernel
def _cosines(interests: np.ndarray, past: np.ndarray) -> np.ndarray:
    units, cosines = directions(interests), np.empty((len(interests), len(past)), np.float32)
    for interest in range(len(interests)):
        for step in range(len(past)):
            cosines[interest, step] = inner(units, interest, past, step)
    return cosines


@kernel
def _near_the_nearest(cosines: np.ndarray) -> np.ndarray:
    """For each interest, a weight for the items that are about as near to it as any."""
    weights = np.empty_like(cosines)
    for interest in range(len(cosines)):
        best = np.float32(-np.inf)
        for cosine in cosines[interest]:
            best = max(best, cosine)
        for step in range(cosines.shape[1]):
            weights[interest, step] = max(cosines[interest, step] - best + np.float32(_SUBJECT_MARGIN), np.float32(0))
    return weights


@kernel
def _subjects(weights: np.ndarray, past: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(weights), WIDTH), np.float32)
    for interest in range(len(weights)):
        for step, weight in enumerate(weights[interest]):
            if weight:
                for column in range(WIDTH):
                    sums[interest, column] += weight * past[step, column]
    return directions(sums)


@kernel
def _commonest_group(
    weights: np.ndarray, products: np.ndarray, first_variant: np.ndarray, item_groups: np.ndarray, votes: np.ndarray
) -> int:
    """-1 if none of the products has one. `votes` is zeroed scratch space with a row per group."""
    voted, size, winner = np.empty(len(products), np.int32), 0, -1
    for at, product in enumerate(products):
        group = item_groups[first_variant[product]] if weights[at] and first_variant[product] >= 0 else -1
        if group >= 0:
            votes[group, 0] += weights[at]
            voted[size], size = group, size + 1
            if winner < 0 or votes[group, 0] > votes[winner, 0]:
                winner = group
    for group in voted[:size]:
        votes[group, 0] = 0
    return winner
