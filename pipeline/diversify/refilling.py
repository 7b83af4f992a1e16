"""Second tries for the lists of a batch that came out short. The others are not made again."""

import numpy as np

from polyrec.pipeline.batch import DEEP, EXHAUSTIVE, USUAL, Batch, Outcome, Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.eligibility import Selection
from polyrec.pipeline.candidates.retrieval import pool_of
from polyrec.pipeline.candidates.search import best_within
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.diversify.aggregator import UNCONSTRAINED, Constraints, aggregate
from polyrec.pipeline.diversify.arranging import cap_groups
from polyrec.pipeline.users.interests import Interests

_ROUNDS_OF_THE_BEST = 2  # lists' worth of further candidates, after which popular ones join them


def second_tries(model: Model, outcome: Outcome) -> list[tuple[Batch, Interests | None]]:
    batch, interests, tries, lacking = outcome.batch, outcome.interests, [], []
    starts = outcome.lists.starts
    if starts[-1] == batch.sizes.sum():
        return []
    for user in np.flatnonzero(np.diff(starts) < batch.sizes).tolist():
        own = outcome.candidates.of(user)
        if own.stop - own.start < batch.sizes[user]:
            if batch.reach < EXHAUSTIVE and not batch.rules.selection.narrow:
                lacking.append(user)
        elif len(
            more := _under_caps(model, alone := batch.take([user]), interests.take([user]), Result(outcome, user))
        ):
            tries.append((alone._replace(under_caps=np.append(batch.under_caps, more)), interests.take([user])))
    if lacking:
        reach = DEEP if batch.reach == USUAL and batch.personal else EXHAUSTIVE
        tries.append((batch.take(lacking)._replace(reach=reach), interests.take(lacking)))
    return list(tries)


def _under_caps(model: Model, batch: Batch, interests: Interests, result: Result) -> np.ndarray:
    """Products that are no candidates yet, and that `max_per` would let join the list."""
    catalogue, candidates = model.catalogue, result.outcome.candidates
    allowed = _within_caps(batch.rules.caps, catalogue, result.items)
    allowed &= ~np.isin(catalogue.arrays.product_of[: len(allowed)], candidates.products[candidates.of(result.user)])
    selection = batch.rules.selection.within(allowed)
    for reach in (USUAL, EXHAUSTIVE):
        proposals = best_within(model, batch._replace(reach=reach), interests, selection, 2 * batch.sizes)
        if len(best := pool_of(model, batch, interests, [(0, proposals)]).products):
            break
    if not len(best) or len(batch.under_caps) < _ROUNDS_OF_THE_BEST * batch.sizes[0]:
        return best
    # The best may all share one value, and then the list would take a round for each of its places.
    return np.concatenate([best, _popular_under_caps(model, batch, selection)])


def _within_caps(caps: dict[str, int], catalogue: Catalogue, listed: np.ndarray) -> np.ndarray:
    """For every item, whether the caps would let it join a list of these items."""
    allowed = np.ones(catalogue.item_count, np.bool_)
    for field, cap in caps.items():
        codes = catalogue.code_column(field)
        values, counts = np.unique(codes[listed], return_counts=True)
        allowed &= ~np.isin(codes, values[(counts >= cap) & (values >= 0)])
    return allowed


def _popular_under_caps(model: Model, batch: Batch, selection: Selection) -> np.ndarray:
    """A list's worth of products: the most popular of the selection that the caps admit side by side."""
    catalogue, caps, items = model.catalogue, batch.rules.caps, np.flatnonzero(selection.allowed)
    unblocked = ~np.isin(catalogue.arrays.product_of[items], batch.users.blocked_for(0))
    items = items[catalogue.is_listed(items, batch.rules.eligibility.now) & unblocked]
    products, codes = (
        catalogue.arrays.product_of[items],
        np.array([catalogue.value_codes(name, items) for name in caps]),
    )
    groups = cap_groups(np.arange(len(items)), codes, 0, np.array(list(caps.values())))
    constraints, counts = Constraints(UNCONSTRAINED.pinned, *groups), model.scratch.affinity
    scores, categories = batch.popular.scores[products], catalogue.arrays.category[items]
    return products[aggregate(scores, categories, batch.sizes[0], 0.0, constraints, counts)]
