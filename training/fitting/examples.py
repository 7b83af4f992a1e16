"""Windows of events and their targets, cut from the users' histories laid end to end."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.users.window import event_signals
from polyrec.training.data.events import Histories, spans
from polyrec.training.fitting.stage import DEVICE
from polyrec.training.models.recipe import Recipe

_NEGATIVE_POWER = 0.75
_SEEN_REACH = 500
_POWER_ITERATIONS = 4


def tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(DEVICE)


class Windows(NamedTuple):
    products: np.ndarray  # [windows, window]
    signals: Tensor
    owners: Tensor


class Targets(NamedTuple):
    products: np.ndarray  # [windows, span]
    weights: Tensor  # [windows, places, span], which sum to 1
    negatives: np.ndarray  # shared by the batch
    log_expected: Tensor  # how often each negative is expected in a sample, over how often it is in this one
    unseen: Tensor | None  # [windows, places, negatives]: 0 where a list would hide the negative anyway


class Examples:
    """What one fold shows: each user's events up to `ends`."""

    def __init__(
        self, events: Histories, gains: np.ndarray, ends: np.ndarray, product_count: int, repeats: bool
    ) -> None:
        self.events, self.ends, self._gains, self._repeats = events, ends, gains, repeats
        self.lengths = ends - events.starts[:-1]
        shown = spans(events.starts[:-1], ends)
        self.counts = np.bincount(events.products[shown[events.counted[shown]]], minlength=product_count)  # people
        self._chances = self.counts**_NEGATIVE_POWER / (self.counts**_NEGATIVE_POWER).sum()
        self._cumulative = np.cumsum(self._chances)
        self._negative_places = np.full(product_count, -1, np.int32)
        self._backwards = False

    def backwards(self) -> "Examples":
        """The same histories from last to first: more to learn from where there is little."""
        events, order = self.events, np.arange(len(self._gains))
        shown = spans(events.starts[:-1], self.ends)
        order[shown] = (events.starts[:-1] + self.ends - 1)[events.users[shown]] - shown
        mirrored = replace(events, products=events.products[order], weights=events.weights[order])
        examples = Examples(mirrored, self._gains[order], self.ends, len(self.counts), self._repeats)
        examples._backwards = True
        return examples

    def spectral_directions(self, rng: np.random.Generator) -> Tensor:
        """The leading singular vectors of the table of who chose what, less the first, which is popularity."""
        shown = spans(self.events.starts[:-1], self.ends)
        users, products = self.events.users[shown], self.events.products[shown]
        values = (self.lengths[users] * (self.counts[products] + 5.0)) ** -0.5
        table = sparse.csr_array((values.astype(np.float32), (users, products)), (len(self.lengths), len(self.counts)))
        subspace = rng.standard_normal((len(self.lengths), WIDTH + 16), np.float32)
        for _ in range(_POWER_ITERATIONS):
            subspace = np.linalg.qr(table @ (table.T @ subspace))[0]
        projected = table.T @ subspace
        directions = projected @ np.linalg.eigh(projected.T @ projected)[1][:, -2 : -WIDTH - 1 : -1]
        return torch.from_numpy(np.pad(directions, ((0, 0), (0, WIDTH - 1 - directions.shape[1]))))

    def batches(
        self, users: np.ndarray, recipe: Recipe, causal: bool, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Endless passes over the users, as [windows, window] events. Short histories share a window."""
        step = recipe.window if causal else recipe.stride
        per_batch = max(1, recipe.step_examples * recipe.stride // step)
        while True:
            order = rng.permutation(users)
            stream = spans(self.events.starts[order], self.ends[order])
            last = rng.permutation(np.arange(rng.integers(min(step, len(stream))), len(stream), step))
            for part in np.array_split(last, max(1, round(len(last) / per_batch))):
                yield stream[(part[:, None] + np.arange(1 - recipe.window, 1)) % len(stream)]

    def windows(self, at: np.ndarray) -> Windows:
        events, users = self.events, self.events.users[at]
        signals = event_signals(events.starts[users].ravel(), events.times, events.weights, at.ravel())
        if self._backwards:
            signals[:, 0] = -1  # a pause that never occurs otherwise, so the encoder can tell
        # Owners change wherever the events stop following one another, so no place can see a later event.
        owners = np.cumsum((np.diff(at, prepend=0) != 1) | (np.diff(users, prepend=0) != 0), axis=1)
        return Windows(events.products[at], tensor(signals.reshape(*at.shape, -1)), tensor(owners))

    def windows_before(self, cuts: np.ndarray, window: int) -> Windows:
        return self.windows(np.maximum(cuts[:, None] + np.arange(-window, 0), 0))

    def targets(
        self, at: np.ndarray, cuts: np.ndarray, users: np.ndarray, recipe: Recipe, rng: np.random.Generator
    ) -> Targets:
        """An example's targets are those of its row's events `at` that its user had from its cut on.

        at: [windows, span]; cuts and users: [windows, places].
        """
        importance = np.maximum(self.lengths[users], 1) ** -recipe.heavy_user_discount
        weights = _target_weights(at, cuts, self.ends[users], importance, self._gains, recipe.target_decay)
        draws = (np.arange(recipe.negatives) + rng.random(recipe.negatives)) / recipe.negatives * self._cumulative[-1]
        negatives, times = np.unique(np.searchsorted(self._cumulative, draws), return_counts=True)
        log_expected = np.log(self._chances[negatives] * recipe.negatives / times, dtype=np.float32)
        unseen, products = None, self.events.products
        if not self._repeats:
            flat = _unseen(self.events.starts[users].ravel(), cuts.ravel(), products, negatives, self._negative_places)
            unseen = tensor(flat).view(*cuts.shape, -1)
        weights /= max(weights.sum(), 1e-9)
        return Targets(products.take(at, mode="clip"), tensor(weights), negatives, tensor(log_expected), unseen)


@kernel
def _target_weights(
    at: np.ndarray, cuts: np.ndarray, ends: np.ndarray, importance: np.ndarray, gains: np.ndarray, decay: float
) -> np.ndarray:
    weights = np.zeros((len(at), cuts.shape[1], at.shape[1]), np.float32)
    for row in range(len(at)):
        for place in range(cuts.shape[1]):
            following, fade, total = cuts[row, place], 1.0, 1e-9
            for column in range(at.shape[1]):
                if at[row, column] == following < ends[row, place]:
                    weights[row, place, column] = fade * gains[following]
                    following, fade, total = following + 1, fade * decay, total + fade * gains[following]
            for column in range(at.shape[1]):
                weights[row, place, column] *= importance[row, place] / total
    return weights


@kernel
def _unseen(
    starts: np.ndarray, cuts: np.ndarray, products: np.ndarray, negatives: np.ndarray, places: np.ndarray
) -> np.ndarray:
    unseen = np.ones((len(cuts), len(negatives)), np.uint8)
    for place, product in enumerate(negatives):
        places[product] = place
    for example in range(len(cuts)):
        for at in range(max(starts[example], cuts[example] - _SEEN_REACH), cuts[example]):
            if places[products[at]] >= 0:
                unseen[example, places[products[at]]] = 0
    for product in negatives:
        places[product] = -1
    return unseen
