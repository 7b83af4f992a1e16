"""What people lately chose next to the user's last products, or in the request's context."""

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.source import Proposals, source
from polyrec.pipeline.candidates.voting import SPARE, elect, vote
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.live.pairs import SIZE, PairTable, units
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests

_VOTERS, _DECAY = 8, 0.7
_PRIOR_PEOPLE = 2.0  # a row that few people filled gives small shares


@source(most=96, least=32)  # they bring more of the hits as the model ages
def followers(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    users = batch.users
    if not (batch.personal and model.live.followers.claims[0]):
        return []
    return [_proposals(model, model.live.followers, users, users.starts, users.products, _DECAY, quotas)]


@source(most=24, least=6)
def context(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    tokens = batch.users.context
    if batch.mode not in ("personal", "anonymous") or not model.live.contexts.claims[0]:
        return []
    starts = np.arange(0, tokens.size + 1, tokens.shape[1])
    return [_proposals(model, model.live.contexts, batch.users, starts, tokens.ravel().astype(np.int32), 1.0, quotas)]


def _proposals(
    model: Model,
    table: PairTable,
    users: Users,
    starts: np.ndarray,
    voters: np.ndarray,
    decay: float,
    quotas: np.ndarray,
) -> Proposals:
    clock, blocked = (model.live.tick, model.live.counts.half_life), (users.blocked_starts, users.blocked)
    return Proposals(_most_paired(table, *clock, starts, voters, decay, *blocked, quotas, model.scratch.votes), quotas)


@kernel
def _most_paired(
    table: PairTable,
    tick: float,
    half_life: float,
    starts: np.ndarray,
    voters: np.ndarray,
    decay: float,
    blocked_starts: np.ndarray,
    blocked: np.ndarray,
    quotas: np.ndarray,
    votes: np.ndarray,
) -> np.ndarray:
    row_of, heads, members, weights, totals, _ = table
    rows = np.full((len(quotas), SPARE * quotas.max()), -1, np.int32)
    found = np.empty(_VOTERS * members.shape[1] + 1, np.int32)
    for user in range(len(rows)):
        size = 0
        for back in range(min(starts[user + 1] - starts[user], _VOTERS)):
            row = row_of[voters[starts[user + 1] - 1 - back]] - 1
            if row >= 0:
                fast, slow = units(totals, row, tick, half_life)
                fast_share = np.float32(decay**back / (totals[row, 0] + totals[row, 2] + _PRIOR_PEOPLE * fast))
                slow_share = np.float32(decay**back / (totals[row, 1] + totals[row, 3] + _PRIOR_PEOPLE * slow))
                for at in range(heads[row, SIZE]):
                    weight = (weights[row, at, 0] + weights[row, at, 2]) * fast_share
                    weight += (weights[row, at, 1] + weights[row, at, 3]) * slow_share
                    size = vote(members[row, at], weight, votes, found, size)
        out = rows[user, : SPARE * quotas[user]]
        elect(found[:size], blocked[blocked_starts[user] : blocked_starts[user + 1]], votes, out)
    return rows
