"""The scores of /similar with a `kind`: alternatives to the basket's products, or what goes along with them."""

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.baskets import Links
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.content.likeness import NEAREST, ProductHistories, likeness
from polyrec.pipeline.kernel import inner, kernel
from polyrec.pipeline.rank.features.definition import mark, unmark
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.tastes import directions, gathered

# In log-odds, for evidence from 0 to 1. The ranker cannot tell the two kinds apart, so it only settles close calls.
#                      words, vector, group, near, together
_WEIGHTS = {
    "alike": np.array([4.0, 2.0, 2.0, 2.0, -6.0], np.float32),
    "together": np.array([-4.0, 1.0, 1.0, 0.0, 8.0], np.float32),
}
_RANKER_WEIGHT = 0.25
_WORDS, _VECTOR, _GROUP, _NEAR, _TOGETHER = range(5)
_SPEAKING = 20  # of a basket's products, the last
_WEAK_LINK = 0.02


def of_kind(model: Model, batch: Batch, candidates: Candidates, scores: np.ndarray) -> np.ndarray:
    users, baskets, arrays = batch.users, model.baskets, model.catalogue.arrays
    evidence = np.zeros((5, len(scores)), np.float32)
    _resemblance(evidence, users, candidates, model.tables.vectors, arrays.first_variant, model.groups)
    if model.content.words:
        alike, basket = (
            np.zeros((len(scores), 3), np.float32),
            ProductHistories(users.starts, users.products, users.weights),
        )
        likeness(alike, model.content.words, basket, candidates.starts, candidates.products)
        evidence[_WORDS] = alike[:, NEAREST]
    _linkage(evidence[_NEAR], users, candidates, model.links, model.scratch.slots)
    if baskets.bought or batch.kind == "together":
        _linkage(evidence[_TOGETHER], users, candidates, baskets.links, model.scratch.slots)
    return _RANKER_WEIGHT * scores + _WEIGHTS[batch.kind or ""] @ evidence


@kernel
def _speakers(users: Users, user: int) -> np.ndarray:
    return users.products[max(users.starts[user], users.starts[user + 1] - _SPEAKING) : users.starts[user + 1]]


@kernel
def _resemblance(
    out: np.ndarray, users: Users, pool: Candidates, vectors: np.ndarray, first_variant: np.ndarray, groups: np.ndarray
) -> None:
    for user in range(len(pool.starts) - 1):
        basket = _speakers(users, user)
        units = directions(gathered(vectors, basket))
        for at in range(pool.starts[user], pool.starts[user + 1]):
            group = groups[pool.items[at]]
            for place, product in enumerate(basket):
                out[_VECTOR, at] = max(out[_VECTOR, at], inner(units, place, vectors, pool.products[at]))
                if group >= 0 and group == groups[first_variant[product]]:
                    out[_GROUP, at] = 1


@kernel
def _linkage(out: np.ndarray, users: Users, pool: Candidates, links: Links, slots: np.ndarray) -> None:
    """Each candidate's strongest link from the basket, as a share of that product's strongest."""
    ends, linked, weights = links
    for user in range(len(pool.starts) - 1):
        mark(pool.products, pool.starts[user], pool.starts[user + 1], slots)
        for product in _speakers(users, user):
            strongest = 0.0
            for link in range(ends[product, 0], ends[product, 1]):
                strongest = max(strongest, weights[link].sum())
            for link in range(ends[product, 0], ends[product, 1]):
                at = slots[linked[link]] - 1
                if at >= 0:
                    out[at] = max(out[at], weights[link].sum() / (strongest + _WEAK_LINK))
        unmark(pool.products, pool.starts[user], pool.starts[user + 1], slots)
