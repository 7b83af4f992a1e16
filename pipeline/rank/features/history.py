"""What the user's past products say of a candidate: through neighbours, through categories, and by being it."""

import math

import numpy as np

from polyrec.pipeline.bundle.model import LINKS, MOST_LINKS
from polyrec.pipeline.kernel import lean, prefetch_run
from polyrec.pipeline.rank.features.definition import DECAY_COUNT, DECAYS, REACH, Inputs, features, mark, unmark

_LINK_COUNT = len(LINKS)


@features(*(f"{link}_{decay}" for link in LINKS for decay in DECAYS))
def links(out: np.ndarray, inputs: Inputs) -> None:
    """The root of the summed links from past products, as training counted them."""
    tables, users, pool = inputs.model.tables, inputs.users, inputs.candidates
    linked = tables.link_ends, tables.linked, tables.link_weights
    past, scratch = (users.starts, users.products, inputs.shares), inputs.model.scratch
    _links(out, pool.starts, pool.products, *past, *linked, scratch.slots, np.empty(MOST_LINKS, np.uint32))


@lean
def _links(
    out: np.ndarray,
    starts: np.ndarray,
    products: np.ndarray,
    past_starts: np.ndarray,
    past: np.ndarray,
    shares: np.ndarray,
    link_ends: np.ndarray,
    linked: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    hits: np.ndarray,
) -> None:
    for user in range(len(starts) - 1):
        recent = range(max(past_starts[user], past_starts[user + 1] - REACH), past_starts[user + 1])
        for event in recent:
            prefetch_run(linked, link_ends[past[event], 0], link_ends[past[event], 1])
            prefetch_run(weights, link_ends[past[event], 0], link_ends[past[event], 1])
        mark(products, starts[user], starts[user + 1], slots)
        for event in recent:
            found = np.uint64(0)
            # Whether a link leads to a candidate is too hard to foresee for a branch.
            for link in range(np.uint64(link_ends[past[event], 0]), np.uint64(link_ends[past[event], 1])):
                hits[found] = link
                found += np.uint64(slots[np.uint32(linked[link])] > 0)
            for link in hits[:found]:
                row = np.uint32(slots[np.uint32(linked[link])] - 1)
                for kind in range(_LINK_COUNT):
                    weight = weights[link, kind]
                    for decay in range(DECAY_COUNT):
                        out[row, kind * DECAY_COUNT + decay] += weight * shares[event, decay]
        unmark(products, starts[user], starts[user + 1], slots)
    for at in range(len(out)):
        for column in range(_LINK_COUNT * DECAY_COUNT):
            out[at, column] = math.sqrt(out[at, column])


@features(*(f"category_{decay}" for decay in DECAYS))
def categories(out: np.ndarray, inputs: Inputs) -> None:
    """The root of the history's share in the candidate's first category."""
    arrays, users, pool = inputs.model.catalogue.arrays, inputs.users, inputs.candidates
    known = arrays.category, arrays.first_variant, inputs.model.scratch.affinity
    _categories(out, pool.starts, pool.items, users.starts, users.products, inputs.shares, *known)


@lean
def _categories(
    out: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    past_starts: np.ndarray,
    past: np.ndarray,
    shares: np.ndarray,
    category: np.ndarray,
    first_variant: np.ndarray,
    affinity: np.ndarray,
) -> None:
    for user in range(len(starts) - 1):
        recent = range(max(past_starts[user], past_starts[user + 1] - REACH), past_starts[user + 1])
        for event in recent:
            code = category[first_variant[past[event]]]
            if code >= 0:
                for decay in range(DECAY_COUNT):
                    affinity[code, decay] += shares[event, decay]
        for at in range(starts[user], starts[user + 1]):
            code = category[items[at]]
            if code >= 0:
                for decay in range(DECAY_COUNT):
                    out[at, decay] = math.sqrt(affinity[code, decay])
        for event in recent:
            for decay in range(DECAY_COUNT):
                affinity[max(category[first_variant[past[event]]], 0), decay] = 0


@features("own_count", "own_recent", "own_older", "own_latest", "own_weight", "own_visit")
def own_events(out: np.ndarray, inputs: Inputs) -> None:
    """The user's events with the candidate: how many, how recent in time and in order, how strong, and if just now."""
    model, users, pool = inputs.model, inputs.users, inputs.candidates
    past = users.starts, users.products, users.times, users.weights, users.visit_starts
    _own(out, pool.starts, pool.products, *past, inputs.model_times, model.manifest.horizon, model.scratch.slots)


@lean
def _own(
    out: np.ndarray,
    starts: np.ndarray,
    products: np.ndarray,
    past_starts: np.ndarray,
    past: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    visit_starts: np.ndarray,
    model_times: np.ndarray,
    horizon: int,
    slots: np.ndarray,
) -> None:
    for user in range(len(starts) - 1):
        mark(products, starts[user], starts[user + 1], slots)
        for event in range(past_starts[user], past_starts[user + 1]):
            at = slots[past[event]] - 1
            if at >= 0:
                age = max(model_times[user] - times[event], 0) / horizon
                out[at, 0] = math.log(math.exp(out[at, 0]) + 1)
                out[at, 1] = math.log(math.exp(out[at, 1]) + 1 / (1 + age) ** 2)
                out[at, 2] = math.log(math.exp(out[at, 2]) + 1 / (1 + age / 6) ** 2)
                out[at, 3] = 1 / math.sqrt(past_starts[user + 1] - event)
                out[at, 4] = max(out[at, 4], math.log(1 + weights[event]))
                out[at, 5] = event >= visit_starts[user]
        unmark(products, starts[user], starts[user + 1], slots)
