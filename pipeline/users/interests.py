"""The interests stage: recent behaviour, real or imagined by the MAIL tower, becomes interest vectors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.bundle.graphs import COLD_TOWER, ENCODER, Graph
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.kernel import kernel, prefetch
from polyrec.pipeline.query import Query
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.tastes import RELATED, directions, find_tastes
from polyrec.pipeline.users.window import SIGNALS, event_signals

_STEERING_GAIN = 2.0  # log-odds per unit of log weight


class Interests(NamedTuple):
    vectors: np.ndarray  # [users, interests, WIDTH]; there are none for popular lists
    offsets: np.ndarray  # added to an interest's inner products
    shown_as: np.ndarray  # the first interest of the same taste, which may be itself
    groups: np.ndarray  # the category or topic that the taste is about, or -1
    shares: np.ndarray  # the taste's part of the recent past, at the interest that it is shown as
    claims: np.ndarray  # the same after steering, if the list is to cover the tastes; else 0
    steering: np.ndarray  # added to the scores of the candidates nearest to it; -inf mutes them
    behaviour: np.ndarray  # [users, window, WIDTH], newest last
    present: np.ndarray  # 1 where `behaviour` is no padding

    def take(self, users: list[int]) -> "Interests":
        return Interests(*(array[users] for array in self))


def _no_interests(users: int) -> Interests:
    vectors, numbers = np.empty((users, 0, WIDTH), np.float32), np.empty((users, 0), np.float32)
    codes = np.empty((users, 0), np.int32)
    return Interests(vectors, numbers, codes, codes, numbers, numbers, numbers, vectors, numbers)


class InterestEncoder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._graph = Graph(model.folder / ENCODER)
        self._tower = Graph(model.folder / COLD_TOWER) if (model.folder / COLD_TOWER).exists() else None

    @property
    def knows_cold_users(self) -> bool:
        return self._tower is not None

    def encode(self, queries: Sequence[Query], users: Users, lambdas: np.ndarray, personal: bool) -> Interests:
        if not personal:
            return _no_interests(len(queries))
        model, past = self._model, (users.starts, users.products)
        behaviour, signals, present, lengths, cold = _windows(
            *past, users.times, users.weights, model.tables.vectors, model.manifest.window
        )
        covering = lambdas > 0
        if self._tower and len(cold):
            (virtual,) = self._tower.run({"attributes": users.attributes[cold]})
            behaviour[cold, -virtual.shape[1] :] = virtual
            present[cold, -virtual.shape[1] :], lengths[cold], covering[cold] = 1, virtual.shape[1], False
        vectors, offsets = self._graph.run({"behaviour": behaviour, "signals": signals, "present": present})
        known = model.popularity.spread, model.tables.vectors, model.catalogue.arrays.first_variant, model.groups
        shown_as, groups, shares = find_tastes(vectors, behaviour, lengths, *past, *known, model.scratch.affinity)
        steering, claims = np.zeros(offsets.shape, np.float32), shares * covering[:, None]
        for user, query in enumerate(queries):
            if query.options.interests:
                _steer(query.options.interests, shown_as[user], steering[user], claims[user])
        return Interests(vectors, offsets, shown_as, groups, shares, claims, steering, behaviour, present)


def _steer(weights: dict[int, float], shown_as: np.ndarray, steering: np.ndarray, claims: np.ndarray) -> None:
    for interest, weight in weights.items():
        if interest < len(shown_as):
            steering[shown_as == shown_as[interest]] = _STEERING_GAIN * math.log(weight) if weight else -math.inf
    claims *= np.exp(steering / _STEERING_GAIN)
    claims /= max(claims.sum(), 1e-9)


@kernel
def _windows(
    starts: np.ndarray, products: np.ndarray, times: np.ndarray, weights: np.ndarray, vectors: np.ndarray, window: int
) -> tuple[np.ndarray, ...]:
    """The encoder's inputs, padded on the left, their lengths, and the users who have no history."""
    count = len(starts) - 1
    behaviour = np.zeros((count, window, WIDTH), np.float32)
    signals, present = np.zeros((count, window, SIGNALS), np.float32), np.zeros((count, window), np.float32)
    lengths, cold, cold_count = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for user in range(count):
        at = np.arange(max(starts[user], starts[user + 1] - window), starts[user + 1])
        prefetch(vectors, products[starts[user + 1] - len(at) : starts[user + 1]])
        recent = event_signals(np.full(len(at), starts[user]), times, weights, at)
        for step in range(len(at)):
            place, product = window - len(at) + step, products[at[step]]
            present[user, place] = 1
            for column in range(WIDTH):
                behaviour[user, place, column] = vectors[product, column]
            for column in range(SIGNALS):
                signals[user, place, column] = recent[step, column]
        lengths[user] = len(at)
        if not len(at):
            cold[cold_count] = user
            cold_count += 1
    return behaviour, signals, present, lengths, cold[:cold_count]


def belonging(model: Model, interests: Interests, user: int, products: np.ndarray) -> np.ndarray:
    """[products, interests]: whether the product lies in the interest's group, or near its direction."""
    groups, own = model.groups[model.catalogue.arrays.first_variant[products]], interests.groups[user]
    near = model.tables.vectors[products] @ directions(interests.vectors[user]).T >= RELATED
    return near | ((groups[:, None] == own) & (own >= 0))
