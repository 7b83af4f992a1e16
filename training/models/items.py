"""The item table, which the encoders and the MAIL tower share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from polyrec.core.bundle import WIDTH
from polyrec.training.models.recipe import Recipe

# Vectors hold a bias in these units, so that it does not outweigh their direction in the index's clustering.
BIAS_UNIT = 10.0
_SPARSE_START = 2.0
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
            self.biases.weight.zero_()
        # Most of a bias follows from the product's count, which a rare product's own bias would take long to learn.
        self.popularity, self.popularity_slope = (
            nn.Buffer(torch.zeros(len(tokens), 1)),
            nn.Parameter(torch.tensor([0.1])),
        )
        self.recount(counts)

    def recount(self, counts: Tensor) -> None:
        logs = (counts + 1).log()
        self.popularity[:, 0] = 5 * (logs - logs.mean()) / BIAS_UNIT

    @torch.no_grad()
    def start_from(self, directions: Tensor) -> None:
        # Adam moves a seldom-seen row far on each sight, so rows of a sparse table start longer.
        self.ids.weight.mul_(0.3).add_((_SPARSE_START if self.sparse else 0.4) * functional.normalize(directions))

    @torch.no_grad()
    def resume(self, vectors: Tensor, lengths: Tensor, trained: Tensor, slope: Tensor) -> None:
        """Gives these vectors. The ids take over what the content tokens had learned."""
        self.content.weight.zero_()
        self.popularity_slope.copy_(slope)
        self.ids.weight.copy_(vectors[:, :-1] * lengths[:, None])
        self.biases.weight.copy_((vectors[:, -1:] - self.popularity * slope) * trained[:, None] / self._bias_scale)

    def lengths(self) -> Tensor:
        """Of the directions before they are made unit vectors. The longer one is, the less a step turns it."""
        return torch.cat([self._directions(part).norm(dim=1) for part in self._parts()])

    def everything(self) -> Tensor:
        return torch.cat([self(part) for part in self._parts()])

    def _parts(self) -> tuple[Tensor, ...]:
        return torch.arange(len(self.tokens), device=self.tokens.device).split(50_000)

    def _directions(self, products: Tensor) -> Tensor:
        return self.ids(products) + self.content(self.tokens[products]).sum(1)

    def forward(self, products: Tensor) -> Tensor:
        """[products] -> [products, WIDTH]"""
        return as_item(
            self._directions(products),
            self.biases(products) * self._bias_scale + self.popularity[products] * self.popularity_slope,
        )


def as_item(direction: Tensor, bias: Tensor) -> Tensor:
    return torch.cat([direction * (direction.square().sum(-1, keepdim=True) + 1e-9).rsqrt(), bias], -1)
