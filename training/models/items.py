"""The item table, which the encoders and the MAIL tower share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from polyrec.core.bundle import WIDTH
from polyrec.training.models.recipe import Recipe

# Vectors hold a bias in these units, so that it does not outweigh their direction in the index's clustering.
BIAS_UNIT = 10.0
_SPARSE_ABOVE = 40_000  # products; beyond this, updating every row in each step costs more than the step


class ItemTable(nn.Module):
    """A product's vector is a unit direction, from its id and its content tokens, followed by a bias."""

    def __init__(self, tokens: Tensor, counts: Tensor, recipe: Recipe) -> None:
        super().__init__()
        self.sparse, self._bias_scale = len(tokens) > _SPARSE_ABOVE, recipe.bias_pace / BIAS_UNIT
        self.tokens = nn.Buffer(tokens, persistent=False)
        self.ids = nn.Embedding(len(tokens), WIDTH - 1, sparse=self.sparse)
        self.biases = nn.Embedding(len(tokens), 1, sparse=self.sparse)
        self.content = nn.Embedding(int(tokens.max()) + 1, WIDTH - 1, padding_idx=0)
        with torch.no_grad():
            self.ids.weight *= 0.05
            self.content.weight *= 0.015
            self.biases.weight[:, 0] = (counts.log1p() - counts.log1p().mean()) / 2 / recipe.bias_pace

    @torch.no_grad()
    def start_from(self, directions: Tensor) -> None:
        self.ids.weight.mul_(0.3).add_(0.4 * functional.normalize(directions))

    def forward(self, products: Tensor) -> Tensor:
        """[products] -> [products, WIDTH]"""
        direction = self.ids(products) + self.content(self.tokens[products]).sum(1)
        return as_item(direction, self.biases(products) * self._bias_scale)


def as_item(direction: Tensor, bias: Tensor) -> Tensor:
    return torch.cat([direction * (direction.square().sum(-1, keepdim=True) + 1e-9).rsqrt(), bias], -1)


def as_interest(direction: Tensor) -> Tensor:
    """Its inner product with an item's vector is a logit, the item's bias included."""
    return functional.pad(direction, (0, 1), value=BIAS_UNIT)
