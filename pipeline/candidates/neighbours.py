"""The products that training most often found near the user's recent ones, or in one basket with them."""

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.source import Proposals, source
from polyrec.pipeline.candidates.voting import SPARE, elect, vote
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests

_VOTERS, _DECAY = 20, 0.85
_SPARE_TOGETHER = 50


@source(most=96)
def neighbours(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    if not batch.personal:
        return []
    return [Proposals(_most_linked(batch.users, quotas, *model.links, model.scratch.votes), quotas)]


@source()
def together(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    if batch.kind != "together":
        return []
    quotas = batch.sizes + _SPARE_TOGETHER
    return [Proposals(_most_linked(batch.users, quotas, *model.baskets.links, model.scratch.votes), quotas)]


@kernel
def _most_linked(
    users: Users, quotas: np.ndarray, ends: np.ndarray, linked: np.ndarray, weights: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    rows = np.full((len(quotas), SPARE * quotas.max()), -1, np.int32)
    for user in range(len(rows)):
        voters = users.products[max(users.starts[user], users.starts[user + 1] - _VOTERS) : users.starts[user + 1]]
        links = 1
        for voter in voters:
            links += ends[voter, 1] - ends[voter, 0]
        found, size, share = np.empty(links, np.int32), 0, np.float32(1)
        for voter in voters[::-1]:
            for link in range(ends[voter, 0], ends[voter, 1]):
                weight = share * (weights[link, 0] + weights[link, 1] + weights[link, 2])
                size = vote(linked[link], weight, votes, found, size)
            share *= np.float32(_DECAY)
        blocked = users.blocked[users.blocked_starts[user] : users.blocked_starts[user + 1]]
        elect(found[:size], blocked, votes, rows[user, : SPARE * quotas[user]])
    return rows
