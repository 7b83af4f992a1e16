"""The item table, which the encoders and the MAIL tower share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from polyrec.core.bundle import WIDTH

TEMPERATURE = 0.1
_SPARSE_ABOVE = 40_000  # products; beyond this, updating every row in each step costs more than the step
_INITIAL_SPREAD = 0.05


class ItemTable(nn.Module):
    """A product's vector is a unit direction, from its id and its content tokens, followed by a bias."""

    tokens: Tensor

    def __init__(self, tokens: Tensor, counts: Tensor) -> None:
        super().__init__()
        self.register_buffer("tokens", tokens, persistent=False)
        self.ids = nn.Embedding(len(tokens), WIDTH, sparse=len(tokens) > _SPARSE_ABOVE)
        self.content = nn.EmbeddingBag(int(tokens.max()) + 1, WIDTH - 1, mode="sum", padding_idx=0)
        with torch.no_grad():
            self.ids.weight *= _INITIAL_SPREAD
            self.content.weight *= 0.7 * _INITIAL_SPREAD
            self.ids.weight[:, -1] = 0.05 * (counts.log1p() - counts.log1p().mean())

    def forward(self, products: Tensor) -> Tensor:
        """[products] -> [products, WIDTH]"""
        own = self.ids(products)
        return as_item(own[:, :-1] + self.content(self.tokens[products]), own[:, -1:])


def as_item(direction: Tensor, bias: Tensor) -> Tensor:
    return torch.cat([functional.normalize(direction, dim=-1), bias], -1)


def as_interest(direction: Tensor, sharpness: Tensor | float = 1.0) -> Tensor:
    """Its inner product with an item is a logit: the cosine plus the item's bias, over the temperature."""
    unit = functional.normalize(direction, dim=-1) * sharpness
    return functional.pad(unit, (0, 1), value=1.0) / TEMPERATURE
