"""What every encoder has in common."""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from polyrec.core.bundle import WIDTH, Pooling
from polyrec.training.models.items import BIAS_UNIT
from polyrec.training.models.recipe import Recipe

MASKED = -1e4  # finite, so that a softmax over nothing but padding gives no NaN


class Encoded(NamedTuple):
    interests: Tensor  # [windows, places, interests, WIDTH]
    offsets: Tensor  # [windows, places, interests], added to an interest's logits
    penalty: Tensor | float = 0.0


class Encoder(nn.Module):
    """Turns windows of behaviour into interests, with no user id."""

    pooling: Pooling = "max"
    causal = False  # whether it can give the interests at every place of a window, and not only at the last

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        # How far the directions are trusted against the items' biases. Validation sets it after training.
        self.confidence = 1.0

    @property
    def planned_steps(self) -> int:
        return self.recipe.steps

    def forward(self, behaviour: Tensor, signals: Tensor, owners: Tensor, places: slice) -> Encoded:
        """behaviour: [windows, window, WIDTH], newest last. A place sees only the events that have its owner."""
        raise NotImplementedError

    def at_end(self, behaviour: Tensor, signals: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The interests and offsets of windows that are padded on the left: what serving asks for."""
        interests, offsets, _ = self(behaviour, signals, present, slice(-1, None))
        return interests[:, 0], offsets[:, 0]

    def loss(self, logits: Tensor, partitions: Tensor, weights: Tensor) -> Tensor:
        """The softmax loss of each target under the interest of each level that likes it best, as in ComiRec.

        logits: [windows, places, interests, targets]. `partitions` are the interests' log sums over the negatives.
        """
        levels = (-1, self.recipe.interests)
        best, chosen = logits.unflatten(2, levels).max(3)
        return (
            nn.functional.softplus(partitions.unflatten(2, levels).gather(3, chosen) - best).mean(2) * weights
        ).sum()

    def as_interests(self, directions: Tensor) -> Tensor:
        """An interest's inner product with an item's vector is a logit, the item's bias included."""
        return nn.functional.pad(directions * self.confidence, (0, 1), value=BIAS_UNIT)

    def at_last_place(self, vectors: Tensor, penalty: Tensor | float = 0.0) -> Encoded:
        """From [windows, interests, WIDTH], for an encoder whose interests are unit vectors without offsets."""
        interests = self.as_interests(
            nn.functional.normalize(vectors[:, None, :, :-1], dim=-1) / self.recipe.temperature
        )
        return Encoded(interests, torch.zeros_like(interests[..., 0]), penalty)

    def scores(self, logits: Tensor) -> Tensor:
        """[examples, interests, items] -> [examples, items], pooled as `pooling` says."""
        return logits.amax(1)

    def inputs(self, behaviour: Tensor) -> Tensor:
        """Item vectors with entries of about unit size."""
        return dropout(behaviour * math.sqrt(WIDTH), self.recipe.dropout, self.training)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Takes a random stretch of one long mask, since drawing a new one is among the slowest parts of a CPU's step."""
    if not (training and rate):
        return values
    mask = _long_mask(rate, 2 << values.numel().bit_length(), values.device)
    start = int(torch.randint(len(mask) // 2, ()))
    return values * mask[start : start + values.numel()].view(values.shape)


@cache
def _long_mask(rate: float, length: int, device: torch.device) -> Tensor:
    return torch.rand(length, device=device).gt_(rate) / (1 - rate)


def own_events(owners: Tensor) -> Tensor:
    """[windows, window, 1]: 1 for the events of the last place's owner."""
    return (owners == owners[:, -1:]).unsqueeze(-1).float()


def squash(vectors: Tensor) -> Tensor:
    squared = vectors.square().sum(-1, keepdim=True)
    return vectors * (squared + 1e-9).sqrt() / (1 + squared)
