"""What a ranker feature is, and what its definition may read."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.kernel import inlined, kernel
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests

DECAYS = (0.5, 0.85, 0.98)  # how much less each step back in a history counts
DECAY_COUNT = len(DECAYS)
REACH = 100  # how many recent events speak for categories and neighbours


class Inputs:
    """One batch. What several features need is worked out once."""

    def __init__(self, model: Model, users: Users, interests: Interests, candidates: Candidates) -> None:
        self.model, self.users, self.interests, self.candidates = model, users, interests, candidates

    @cached_property
    def means(self) -> np.ndarray:
        """[users, 1 + decays, WIDTH]: the last vector, then the mean at each decay, all without the bias."""
        return _behaviour_means(self.interests.behaviour, self.interests.present)

    @cached_property
    def shares(self) -> np.ndarray:
        """[events, decays]: each of the last REACH events' share of its history."""
        return _recency_shares(self.users.starts, self.users.weights)

    @cached_property
    def model_times(self) -> np.ndarray:
        return self.model.live.model_time(self.users.asked_at)


Fill = Callable[[np.ndarray, Inputs], None]


class Features(NamedTuple):
    """Features that one pass works out together.

    A name keeps its meaning for good, since bundles ask for their inputs by name. To change a feature, rename it.
    """

    names: tuple[str, ...]
    fill: Fill  # writes their columns, which start as zeros, with a row for each candidate or user
    live: bool = False  # read from the live state, and so learned only from a replay
    unlearned_weights: Mapping[str, float] = {}  # in log-odds: what a feature adds where no ranker has learned it


def features(*names: str, live: bool = False, **unlearned_weights: float) -> Callable[[Fill], Features]:
    return lambda fill: Features((*names, *unlearned_weights), fill, live, unlearned_weights)


@inlined
def mark(products: np.ndarray, start: int, end: int, slots: np.ndarray) -> None:
    """Notes each candidate's row, plus 1, under its product."""
    for at in range(start, end):
        slots[products[at]] = at + 1


@inlined
def unmark(products: np.ndarray, start: int, end: int, slots: np.ndarray) -> None:
    for at in range(start, end):
        slots[products[at]] = 0


@kernel
def _behaviour_means(behaviour: np.ndarray, present: np.ndarray) -> np.ndarray:
    means = np.zeros((len(behaviour), 1 + DECAY_COUNT, WIDTH), np.float32)
    for user in range(len(behaviour)):
        for row in range(1 + DECAY_COUNT):
            decay, weight, total = np.float32(DECAYS[row - 1] if row else 0), np.float32(1), np.float32(0)
            for step in range(behaviour.shape[1] - 1, -1, -1):
                if not present[user, step] or weight < 1e-7:
                    break
                for column in range(WIDTH):
                    means[user, row, column] += weight * behaviour[user, step, column]
                total, weight = total + weight, weight * decay
            for column in range(WIDTH):
                means[user, row, column] /= max(total, np.float32(1))
            means[user, row, WIDTH - 1] = 0
    return means


@kernel
def _recency_shares(starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = np.empty((starts[-1], DECAY_COUNT), np.float32)
    for user in range(len(starts) - 1):
        first = max(starts[user], starts[user + 1] - REACH)
        for column in range(DECAY_COUNT):
            fade, total = 1.0, 0.0
            for at in range(starts[user + 1] - 1, first - 1, -1):
                shares[at, column] = fade * math.sqrt(weights[at])
                total += shares[at, column]
                fade = max(fade * DECAYS[column], 1e-9)  # smaller products would be slow subnormals
            for at in range(first, starts[user + 1]):
                shares[at, column] /= total
    return shares
