"""New items that get their chance in a list. Nothing here is random: the same request tries out the same items."""

from collections.abc import Sequence

import numpy as np

from polyrec.pipeline.batch import Batch, Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.source import Proposals, source
from polyrec.pipeline.kernel import best_first, inner, kernel
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests
from polyrec.pipeline.users.tastes import RELATED, directions

UNTOUCHED_PLACES = 3
_CONSIDERED = 128  # for one list, beyond the number of its places
_ANY_TASTE = 1 / 16  # of the lists, so that an item that suits nobody's taste has a chance too
_LUCK = 0.3  # in cosine, so that items of one taste take turns
_SEEDING_EVENTS = 8


@source()
def new_items(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    """A list of ten at 0.05 has half a place to give, so every other such list gives one."""
    if not batch.personal or batch.kind == "together" or batch.rules.selection.given is not None:
        return []
    return to_try_out(model, batch, interests, waiting) if len(waiting := model.new_items.waiting) else []


def count_showings(model: Model, results: Sequence[Result]) -> None:
    """Where no impressions are kept, a worker counts what it shows itself."""
    if (counts := model.new_items.own_showings) is not None and len(model.new_items.waiting):
        arrays = model.catalogue.arrays
        items = np.concatenate([result.items for result in results])
        counts.update(arrays.item_keys[items[arrays.is_new[items]]].tolist())


def to_try_out(model: Model, batch: Batch, interests: Interests, waiting: np.ndarray) -> list[Proposals]:
    arrays, shares = model.catalogue.arrays, np.array([query.options.explore for query in batch.queries], np.float64)
    seeds, places = _places(batch.users, arrays.product_keys, shares, batch.sizes)
    tastes = interests.vectors, interests.groups
    known = model.tables.vectors, arrays.first_variant, model.groups
    return [Proposals(_best_suited(seeds, places, waiting, *tastes, *known), places)] if places.any() else []


@kernel
def _mixed(seed: np.uint64, value: np.uint64) -> np.uint64:
    mixed = (seed ^ value) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ mixed >> np.uint64(32)


@kernel
def _draw(seed: np.uint64, number: int) -> float:
    """Evenly spread from 0 to just below 1."""
    return (_mixed(seed, np.uint64(number)) >> np.uint64(11)) / 2.0**53


@kernel
def _places(users: Users, keys: np.ndarray, shares: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each request's seed, from what it knows of the user and what it leaves out, and the places that it gives."""
    seeds, places = np.empty(len(sizes), np.uint64), np.empty(len(sizes), np.int64)
    for user in range(len(sizes)):
        seed = np.uint64(users.blocked_starts[user + 1] - users.blocked_starts[user])
        for at in range(max(users.starts[user], users.starts[user + 1] - _SEEDING_EVENTS), users.starts[user + 1]):
            seed = _mixed(seed, keys[users.products[at]])
        for token in users.attributes[user]:
            seed = _mixed(seed, np.uint64(token))
        most = max(sizes[user] - UNTOUCHED_PLACES, 0)
        seeds[user], places[user] = seed, min(int(shares[user] * sizes[user] + _draw(seed, 0)), most)
    return seeds, places


@kernel
def _best_suited(
    seeds: np.ndarray,
    places: np.ndarray,
    waiting: np.ndarray,
    interests: np.ndarray,
    interest_groups: np.ndarray,
    vectors: np.ndarray,
    first_variant: np.ndarray,
    item_groups: np.ndarray,
) -> np.ndarray:
    width = min(len(waiting), _CONSIDERED + places.max())
    rows = np.full((len(places), width), -1, np.int32)
    found, values = np.empty(width, np.int32), np.empty(width, np.float32)
    for user, seed in enumerate(seeds):
        if not places[user]:
            continue
        units, first, size = directions(interests[user]), int(_draw(seed, 1) * len(waiting)), 0
        bar = -np.inf if _draw(seed, 2) < _ANY_TASTE else RELATED
        for step in range(min(len(waiting), _CONSIDERED + places[user])):
            product, fit = waiting[(first + step) % len(waiting)], -np.inf
            group = item_groups[first_variant[product]]
            for interest in range(len(units)):
                same_group = group >= 0 and group == interest_groups[user, interest]
                fit = max(fit, inner(units, interest, vectors, product) + RELATED * same_group)
            if fit >= bar:
                found[size], values[size], size = product, fit + _LUCK * _draw(seed, 3 + step), size + 1
        for place, at in enumerate(best_first(values[:size])):
            rows[user, place] = found[at]
    return rows
