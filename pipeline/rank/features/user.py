"""What the ranker knows of the user, whichever the candidate."""

import math

import numpy as np

from polyrec.core.bundle import FACTOR_NAMES, WIDTH
from polyrec.core.schema.values import LAST_SECOND
from polyrec.pipeline.kernel import inlined, inner, kernel, prefetch
from polyrec.pipeline.rank.features.definition import DECAY_COUNT, REACH, Inputs, features
from polyrec.pipeline.rank.novelty import UNKNOWN_BREADTH, user_breadth
from polyrec.pipeline.users.history import Users

_STALE_HALF_LIVES = 2


@features(
    "cold", "anonymous", "length", "idle", "last_gap", "span", "last_weight", "in_visit", "visit_length", "visit_gap"
)
def timing(out: np.ndarray, inputs: Inputs) -> None:
    """`cold` is without history and `anonymous` without interests either. Lengths and pauses are logs."""
    _timing(out, inputs.users, inputs.model_times, not inputs.interests.offsets.size)


@inlined
def _log_pause(earlier: int, later: int) -> float:
    return math.log(1 + later - earlier) / 10 if 0 < earlier < later < LAST_SECOND else 0.0


@kernel
def _timing(out: np.ndarray, users: Users, model_times: np.ndarray, anonymous: bool) -> None:
    starts, times = users.starts, users.times
    for user in range(len(out)):
        start, end = starts[user], starts[user + 1]
        out[user, 0], out[user, 1] = start == end, anonymous
        if start < end:
            first, before_last, last = (
                np.int64(times[start]),
                np.int64(times[max(end - 2, start)]),
                np.int64(times[end - 1]),
            )
            out[user, 2], out[user, 3] = math.log(end - start), _log_pause(last, model_times[user])
            out[user, 4], out[user, 5] = _log_pause(before_last, last), _log_pause(first, last)
            out[user, 6] = math.log(users.weights[end - 1])
            in_visit = end - users.visit_starts[user]
            if in_visit > 0:
                out[user, 7], out[user, 8], out[user, 9] = 1, math.log(in_visit), _log_pause(last, users.asked_at[user])


@features("stale", live=True)
def staleness(out: np.ndarray, inputs: Inputs) -> None:
    """1 outside a visit, if events have not kept up with the clock: the site sends none, and imports now and then."""
    users, manifest = inputs.users, inputs.model.manifest
    behind = users.asked_at - inputs.model_times > _STALE_HALF_LIVES * manifest.half_life * manifest.seconds_per_event
    out[:, 0] = behind & (users.visit_starts == users.starts[1:])


@features("mainstream", "focus", *FACTOR_NAMES, "breadth")
def taste(out: np.ndarray, inputs: Inputs) -> None:
    """How popular and how alike the past products are, NDMF's factors of real or virtual behaviour, and its k(u)."""
    model, users = inputs.model, inputs.users
    known = model.tables.stats, model.tables.basis, model.stat_columns["popularity"], model.stat_columns["cluster"]
    _taste(out, users.starts, users.products, inputs.shares, inputs.means, *known, model.manifest.clusters)


@kernel
def _taste(
    out: np.ndarray,
    starts: np.ndarray,
    past: np.ndarray,
    shares: np.ndarray,
    means: np.ndarray,
    stats: np.ndarray,
    basis: np.ndarray,
    popularity: int,
    cluster: int,
    clusters: int,
) -> None:
    for user in range(len(out)):
        start, end, touched = starts[user], starts[user + 1], np.zeros(clusters, np.bool_)
        out[user, 1] = inner(means[user], DECAY_COUNT, means[user], DECAY_COUNT) if start < end else 0
        for factor in range(basis.shape[1]):
            along = np.float32(0)
            for column in range(WIDTH):
                along += means[user, DECAY_COUNT, column] * basis[column, factor]
            out[user, 2 + factor] = along
        prefetch(stats, past[max(start, end - REACH) : end])
        for event in range(max(start, end - REACH), end):
            out[user, 0] += shares[event, 1] * stats[past[event], popularity]
            if stats[past[event], cluster] >= 0:
                touched[int(stats[past[event], cluster])] = True
        out[user, -1] = user_breadth(end - start, touched.sum(), clusters) if start < end else UNKNOWN_BREADTH
