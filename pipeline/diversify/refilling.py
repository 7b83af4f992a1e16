"""Second tries for the lists of a batch that came out short. The others are not made again."""

from collections.abc import Iterator

import numpy as np

from polyrec.pipeline.batch import DEEP, EXHAUSTIVE, USUAL, Batch, Outcome, Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.eligibility import SCAN_UP_TO, eligible_among
from polyrec.pipeline.candidates.retrieval import pool_of
from polyrec.pipeline.candidates.search import best_within
from polyrec.pipeline.candidates.source import Proposals
from polyrec.pipeline.diversify.aggregator import UNRESERVED, Constraints, aggregate
from polyrec.pipeline.diversify.arranging import cap_codes, cap_groups
from polyrec.pipeline.diversify.rules import Rules
from polyrec.pipeline.users.interests import Interests, belonging

_CAP_ROUNDS, _CAP_ROUNDS_IF_LARGE = 6, 2
_FAVOURITES = 1024
_SAMPLES = (2**13, 2**17)  # of a large catalogue's items; caps that these cannot fill leave the list short
_MOST_SCORED = 2048  # of one sample


def second_tries(model: Model, outcome: Outcome) -> list[tuple[Batch, Interests | None]]:
    batch, interests, starts, lacking = outcome.batch, outcome.interests, outcome.lists.starts, []
    tries: list[tuple[Batch, Interests | None]] = []
    if starts[-1] == sum(batch.sizes.tolist()):
        return tries
    selection = batch.rules.selection
    small = selection.size <= SCAN_UP_TO
    for user in np.flatnonzero(np.diff(starts) < batch.sizes).tolist():
        own = outcome.candidates.of(user)
        if batch.personal and np.isneginf(interests.steering[user]).all():
            tries.append((_beyond_tastes(model, batch.take([user]), interests.take([user])), None))
        elif own.stop - own.start < batch.sizes[user]:
            if batch.reach < EXHAUSTIVE and not selection.narrow:
                lacking.append(user)
        elif batch.rules.caps and len(batch.under_caps) < (_CAP_ROUNDS if small else _CAP_ROUNDS_IF_LARGE):
            alone, own_interests = batch.take([user]), interests.take([user])
            if len(more := under_caps(model, alone, own_interests, Result(outcome, user).items)):
                tries.append((alone._replace(under_caps=(*batch.under_caps, more)), own_interests))
    if lacking:
        reach = DEEP if batch.reach == USUAL and batch.personal and not small else EXHAUSTIVE
        tries.append((batch.take(lacking)._replace(reach=reach), interests.take(lacking)))
    return tries


def _beyond_tastes(model: Model, batch: Batch, interests: Interests) -> Batch:
    """For a user whose interests are all muted: a popular list, without what belongs to them."""
    selection, users = batch.rules.selection, batch.users
    products = selection.products if selection.size <= SCAN_UP_TO else batch.popular.leaders
    blocked = np.append(users.blocked, products[belonging(model, interests, 0, products).any(1)])
    users = users._replace(
        starts=np.zeros(2, np.int64),
        visit_starts=np.zeros(1, np.int64),
        blocked_starts=np.array([0, len(blocked)]),
        blocked=blocked,
    )
    return batch._replace(users=users, strategies=["popular"], mode="anonymous", kind=None, all_muted=True)


def under_caps(model: Model, batch: Batch, interests: Interests, listed: np.ndarray) -> np.ndarray:
    """The best products that `max_per` would let join the list, side by side."""
    rules, product_of, already = batch.rules, model.catalogue.arrays.product_of, len(listed)
    for items in _places_to_look(model, batch, interests):
        items = _within_caps(rules, listed, eligible_among(items.astype(np.int32), rules.eligibility))
        if rules.selection.size > SCAN_UP_TO:
            items = items[:: len(items) // _MOST_SCORED + 1]
        if len(items := items[~np.isin(product_of[items], product_of[listed])]):
            listed = _extended(model, batch, interests, listed, items)
        if len(listed) == batch.sizes[0]:
            break
    return product_of[listed[already:]]


def _places_to_look(model: Model, batch: Batch, interests: Interests) -> Iterator[np.ndarray]:
    """All the items if they are few. Else the likeliest, and then ever denser samples."""
    selection, count = batch.rules.selection, model.catalogue.item_count
    if selection.narrow or selection.size <= SCAN_UP_TO:
        yield selection.items
        return
    deeper = best_within(model, batch, interests, selection, batch.sizes + _FAVOURITES).products.ravel()
    products = np.append(model.popularity.spread[:_FAVOURITES], deeper[deeper >= 0])
    yield model.catalogue.arrays.first_variant[products]
    for size in _SAMPLES[: 1 if batch.under_caps and count > _SAMPLES[-1] else None]:
        yield np.arange(0, count, -(-count // size))


def _within_caps(rules: Rules, listed: np.ndarray, items: np.ndarray) -> np.ndarray:
    for field, cap in rules.caps.items():
        values, counts = np.unique(rules.codes(field, listed), return_counts=True)
        if len(full := values[(counts >= cap) & (values >= 0)]):
            items = items[~np.isin(rules.codes(field, items), full)]
    return items


def _extended(model: Model, batch: Batch, interests: Interests, listed: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The list, followed by the best of the items that the user may see and the caps admit."""
    products = model.catalogue.arrays.product_of[items]
    pool = pool_of(model, batch, interests, [(0, Proposals(np.unique(products), np.array([len(items)])))])
    kept = np.flatnonzero(np.isin(products, pool.products))
    kept = kept[np.argsort(products[kept], kind="stable")]
    places, items = np.searchsorted(pool.products, products[kept]), np.append(listed, items[kept])
    codes, caps = cap_codes(batch.rules, items)
    groups = cap_groups(np.append(np.arange(len(listed)), len(listed) + places), codes, 0, caps)
    scores = np.append(np.zeros(len(listed), np.float32), (pool.scores + pool.shifts)[places])
    constraints, counts = Constraints(np.arange(len(listed)), *groups), model.scratch.affinity
    return items[aggregate(scores, model.groups[items], batch.sizes[0], 0.0, constraints, UNRESERVED, counts)[0]]
