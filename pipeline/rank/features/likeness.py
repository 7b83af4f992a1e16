"""How near a candidate's vector is to the user's interests and past."""

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.kernel import inner, lean
from polyrec.pipeline.rank.features.definition import DECAY_COUNT, DECAYS, Inputs, features


@features("retrieval", "nearest_interest", "like_last", *(f"like_history_{decay}" for decay in DECAYS))
def likeness(out: np.ndarray, inputs: Inputs) -> None:
    """`retrieval` is the score's distance from the user's best."""
    _likeness(out, inputs.candidates, inputs.interests.vectors, inputs.means, inputs.model.tables.vectors)


@lean
def _likeness(out: np.ndarray, pool: Candidates, interests: np.ndarray, means: np.ndarray, vectors: np.ndarray) -> None:
    starts, products, scores, nearest = pool.starts, pool.products, pool.scores, pool.nearest
    for user in range(len(starts) - 1):
        best, own_interests, own_means = np.float32(-np.inf), interests[user], means[user]
        for at in range(starts[user], starts[user + 1]):
            best = max(best, scores[at])
        for at in range(starts[user], starts[user + 1]):
            product, interest = products[at], nearest[at]
            out[at, 0] = scores[at] - best
            if interest >= 0:
                bias = own_interests[interest, WIDTH - 1] * vectors[product, WIDTH - 1]
                out[at, 1] = inner(own_interests, interest, vectors, product) - bias
                for row in range(1 + DECAY_COUNT):
                    out[at, 2 + row] = inner(own_means, row, vectors, product)
