"""The interests stage: recent behaviour, real or imagined by the MAIL tower, becomes interest vectors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.bundle.graphs import COLD_TOWER, ENCODER, Graph
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.kernel import inner, kernel, prefetch
from polyrec.pipeline.query import Query
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.window import SIGNALS, event_signals

SAME_INTEREST = 0.85  # the cosine above which two interests are shown and steered as one
_SUBJECT_MARGIN = 0.2  # in cosine
_STEERING_GAIN = 2.0  # log-odds per unit of log weight


class Interests(NamedTuple):
    vectors: np.ndarray  # [users, interests, WIDTH]; there are none for popular lists
    offsets: np.ndarray  # added to an interest's inner products
    shown_as: np.ndarray  # the first interest that each one nearly duplicates, or itself
    steering: np.ndarray  # added to the scores of the candidates nearest to it; -inf mutes them
    behaviour: np.ndarray  # [users, window, WIDTH], newest last
    present: np.ndarray  # 1 where `behaviour` is no padding

    def take(self, users: list[int]) -> "Interests":
        return Interests(*(array[users] for array in self))


def _no_interests(users: int) -> Interests:
    vectors, numbers = np.empty((users, 0, WIDTH), np.float32), np.empty((users, 0), np.float32)
    return Interests(vectors, numbers, np.empty((users, 0), np.int32), numbers, vectors, numbers)


class InterestEncoder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._graph = Graph(model.folder / ENCODER)
        self._tower = Graph(model.folder / COLD_TOWER) if (model.folder / COLD_TOWER).exists() else None

    @property
    def knows_cold_users(self) -> bool:
        return self._tower is not None

    def encode(self, queries: Sequence[Query], users: Users, personal: bool) -> Interests:
        if not personal:
            return _no_interests(len(queries))
        behaviour, signals, present, cold = _windows(
            users.starts,
            users.products,
            users.times,
            users.weights,
            self._model.tables.vectors,
            self._model.manifest.window,
        )
        if self._tower and len(cold):
            (virtual,) = self._tower.run({"attributes": users.attributes[cold]})
            behaviour[cold, -virtual.shape[1] :] = virtual
            present[cold, -virtual.shape[1] :] = 1
        inputs = {"behaviour": behaviour, "signals": signals, "present": present}
        vectors, offsets = self._graph.run(inputs)
        shown_as, steering = _near_duplicates(vectors, behaviour, present), np.zeros(offsets.shape, np.float32)
        for user, query in enumerate(queries):
            for interest, weight in query.options.interests.items():
                if interest < offsets.shape[1]:
                    shift = _STEERING_GAIN * math.log(weight) if weight else -math.inf
                    steering[user, shown_as[user] == shown_as[user, interest]] = shift
        return Interests(vectors, offsets, shown_as, steering, behaviour, present)


@kernel
def _windows(
    starts: np.ndarray, products: np.ndarray, times: np.ndarray, weights: np.ndarray, vectors: np.ndarray, window: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The encoder's inputs, padded on the left, and the users who have no history."""
    count = len(starts) - 1
    behaviour = np.zeros((count, window, WIDTH), np.float32)
    signals, present = np.zeros((count, window, SIGNALS), np.float32), np.zeros((count, window), np.float32)
    cold, cold_count = np.empty(count, np.int64), 0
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
        if not len(at):
            cold[cold_count] = user
            cold_count += 1
    return behaviour, signals, present, cold[:cold_count]


@kernel
def _near_duplicates(vectors: np.ndarray, behaviour: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Interests are compared by the past items that they are about, since training pushes the vectors apart."""
    shown_as = np.empty(vectors.shape[:2], np.int32)
    for user in range(len(vectors)):
        subjects = _subjects(vectors[user], behaviour[user, len(present[user]) - int(present[user].sum()) :])
        for interest in range(len(subjects)):
            shown_as[user, interest] = interest
            for earlier in range(interest):
                lengths = inner(subjects, interest, subjects, interest) * inner(subjects, earlier, subjects, earlier)
                alike = inner(subjects, interest, subjects, earlier) > SAME_INTEREST * math.sqrt(lengths)
                if alike and shown_as[user, earlier] == earlier:
                    shown_as[user, interest] = earlier
                    break
    return shown_as


@kernel
def _subjects(interests: np.ndarray, past: np.ndarray) -> np.ndarray:
    """For each interest, the sum of the directions of the past items that are about as near to it as any."""
    subjects, nearness = np.zeros((len(interests), WIDTH), np.float32), np.empty(len(past), np.float32)
    directions = interests.copy()
    directions[:, WIDTH - 1] = 0
    for interest in range(len(interests)):
        for step in range(len(past)):
            nearness[step] = inner(directions, interest, past, step)
        bar = nearness.max() - np.float32(
            _SUBJECT_MARGIN * math.sqrt(inner(directions, interest, directions, interest))
        )
        for step in range(len(past)):
            weight = nearness[step] - bar
            if weight > 0:
                for column in range(WIDTH):
                    subjects[interest, column] += weight * past[step, column]
        subjects[interest, WIDTH - 1] = 0
    return subjects
