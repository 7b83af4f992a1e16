"""The user's own past products, in a shop where people come back to them."""

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.source import Proposals, source
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.users.interests import Interests

_MOST_PRODUCTS, _MOST_EVENTS = 100, 400


@source()
def own(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    users = batch.users
    if not batch.personal:
        return []
    return [Proposals(_newest_first(users.starts, users.products), np.full(len(quotas), _MOST_PRODUCTS))]


@kernel
def _newest_first(starts: np.ndarray, products: np.ndarray) -> np.ndarray:
    rows = np.full((len(starts) - 1, min(np.diff(starts).max(), _MOST_EVENTS)), -1, np.int32)
    for user in range(len(rows)):
        for back in range(min(starts[user + 1] - starts[user], rows.shape[1])):
            rows[user, back] = products[starts[user + 1] - 1 - back]
    return rows
