"""What every encoder has in common."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from polyrec.core.bundle import WIDTH, Pooling

MASKED = -1e4  # finite, so that a softmax over nothing but padding gives no NaN


@dataclass(frozen=True)
class Recipe:
    """An encoder's size and how it is trained."""

    interests: int
    window: int
    dropout: float
    targets: int  # how many next events each example predicts
    target_decay: float
    stride: int  # a causal encoder makes an example of every stride-th event
    batch_examples: int
    negatives: int
    learning_rate: float
    weight_decay: float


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

    def forward(self, behaviour: Tensor, signals: Tensor, owners: Tensor, places: slice) -> Encoded:
        """behaviour: [windows, window, WIDTH], newest last. A place sees only the events that have its owner."""
        raise NotImplementedError

    def at_end(self, behaviour: Tensor, signals: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The interests and offsets of windows that are padded on the left: what serving asks for."""
        interests, offsets, _ = self(behaviour, signals, present, slice(-1, None))
        return interests[:, 0], offsets[:, 0]

    def loss(self, logits: Tensor, partitions: Tensor) -> Tensor:
        """Each target's softmax loss, under the interest of each level that likes it best, as in ComiRec.

        logits: [examples, interests, targets]; partitions: [examples, interests], log sums over the negatives.
        """
        levels = (-1, self.recipe.interests)
        best, chosen = logits.unflatten(1, levels).max(2)
        return nn.functional.softplus(partitions.unflatten(1, levels).gather(2, chosen) - best).mean(1)

    def scores(self, logits: Tensor) -> Tensor:
        """[examples, interests, items] -> [examples, items], pooled as `pooling` says."""
        return logits.amax(1)

    def inputs(self, behaviour: Tensor) -> Tensor:
        """Item vectors with entries of about unit size."""
        return dropout(behaviour * math.sqrt(WIDTH), self.recipe.dropout, self.training)


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Several times quicker on a CPU than torch's own."""
    return values * (torch.rand_like(values).gt_(rate) / (1 - rate)) if training and rate else values


def own_events(owners: Tensor) -> Tensor:
    """[windows, window, 1]: 1 for the events of the last place's owner."""
    return (owners == owners[:, -1:]).unsqueeze(-1).float()


def squash(vectors: Tensor) -> Tensor:
    squared = vectors.square().sum(-1, keepdim=True)
    return vectors * (squared + 1e-9).sqrt() / (1 + squared)
