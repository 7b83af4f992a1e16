"""Batches of windows and their targets, cut from the users' histories laid end to end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.window import event_signals
from polyrec.training.events import Events, spans
from polyrec.training.models.encoder import Recipe
from polyrec.training.stage import DEVICE

_NEGATIVE_POWER = 0.5
_SEEN_REACH = 500


def tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(DEVICE)


class Windows(NamedTuple):
    products: np.ndarray  # [windows, window]
    signals: Tensor
    owners: Tensor


class Targets(NamedTuple):
    products: np.ndarray  # [examples, targets]
    weights: Tensor  # each row sums to 1
    negatives: np.ndarray  # shared by the batch
    log_expected: Tensor  # how often each negative is expected in a sample, over how often it is in this one
    unseen: Tensor | None  # [examples, negatives]: 0 where a list would hide the negative anyway


class Examples:
    """What one fold shows: each user's events up to `ends`."""

    def __init__(self, events: Events, gains: np.ndarray, ends: np.ndarray, product_count: int, repeats: bool) -> None:
        self.events, self.ends, self._gains, self._repeats = events, ends, gains, repeats
        self.lengths = ends - events.starts[:-1]
        self.counts = np.bincount(events.products[spans(events.starts[:-1], ends)], minlength=product_count)
        self._chances = self.counts**_NEGATIVE_POWER / (self.counts**_NEGATIVE_POWER).sum()
        self._cumulative = np.cumsum(self._chances)
        self._negative_places = np.full(product_count, -1, np.int32)

    def batches(
        self, users: np.ndarray, recipe: Recipe, causal: bool, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """One pass over the users, as [windows, window] events. Short histories share a window."""
        users = rng.permutation(users)
        stream = spans(self.events.starts[users], self.ends[users])
        step = recipe.window if causal else recipe.stride
        last = rng.permutation(np.arange(rng.integers(min(step, len(stream))), len(stream), step))
        per_batch = max(1, recipe.batch_examples * recipe.stride // step)
        for part in np.array_split(last, max(1, round(len(last) / per_batch))):
            yield stream[(part[:, None] + np.arange(1 - recipe.window, 1)) % len(stream)]

    def windows(self, at: np.ndarray) -> Windows:
        events, users = self.events, self.events.users[at]
        signals = event_signals(events.starts[users].ravel(), events.times, events.weights, at.ravel())
        # Owners change wherever the events stop following one another, so no place can see a later event.
        owners = np.cumsum((np.diff(at, prepend=0) != 1) | (np.diff(users, prepend=0) != 0), axis=1)
        return Windows(events.products[at], tensor(signals.reshape(*at.shape, -1)), tensor(owners))

    def windows_before(self, cuts: np.ndarray, window: int) -> Windows:
        return self.windows(np.maximum(cuts[:, None] + np.arange(-window, 0), 0))

    def targets(
        self, firsts: np.ndarray, users: np.ndarray, count: int, decay: float, negatives: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Targets]:
        """The examples that have a target among the `count` events from `firsts` on, and those targets."""
        at = firsts[:, None] + np.arange(count)
        inside = at < self.ends[users, None]
        at = np.where(inside, at, 0)
        weights = self._gains[at] * inside * decay ** np.arange(count, dtype=np.float32)
        kept = np.flatnonzero(weights.any(1))
        weights = weights[kept] / weights[kept].sum(1, keepdims=True)

        draws = (np.arange(negatives) + rng.random(negatives)) / negatives * self._cumulative[-1]
        sampled, times = np.unique(np.searchsorted(self._cumulative, draws), return_counts=True)
        log_expected = np.log(self._chances[sampled] * negatives / times, dtype=np.float32)
        unseen = None
        if not self._repeats:
            starts = self.events.starts[users[kept]]
            unseen = tensor(_unseen(starts, firsts[kept], self.events.products, sampled, self._negative_places))
        return kept, Targets(self.events.products[at[kept]], tensor(weights), sampled, tensor(log_expected), unseen)


@kernel
def _unseen(
    starts: np.ndarray, cuts: np.ndarray, products: np.ndarray, negatives: np.ndarray, places: np.ndarray
) -> np.ndarray:
    unseen = np.ones((len(cuts), len(negatives)), np.float32)
    for place, product in enumerate(negatives):
        places[product] = place
    for example in range(len(cuts)):
        for at in range(max(starts[example], cuts[example] - _SEEN_REACH), cuts[example]):
            if places[products[at]] >= 0:
                unseen[example, places[products[at]]] = 0
    for product in negatives:
        places[product] = -1
    return unseen
