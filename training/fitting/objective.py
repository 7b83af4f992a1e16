"""The sampled softmax that encoders and the MAIL tower learn from."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from polyrec.training.fitting.examples import Targets, tensor
from polyrec.training.fitting.stage import HAS_BFLOAT16
from polyrec.training.models.encoder import Encoder, dropout
from polyrec.training.models.items import BIAS_UNIT, ItemTable

_PRODUCT_TYPE = torch.bfloat16 if HAS_BFLOAT16 else torch.float32


class Partition(torch.autograd.Function):
    """The log of each interest's summed odds over the unseen negatives.

    These odds are most of a step's arithmetic. Autograd would pass over them several more times than this does.
    """

    @staticmethod
    def forward(ctx: Any, interests: Tensor, negatives: Tensor, unseen: Tensor | None) -> Tensor:
        interests, negatives = interests.to(_PRODUCT_TYPE), negatives.to(_PRODUCT_TYPE)
        odds = (interests @ negatives.T).exp_()
        if unseen is not None:
            odds *= unseen.to(_PRODUCT_TYPE).unsqueeze(-2)
        totals = odds.sum(-1).float() + 1e-20
        ctx.save_for_backward(interests, negatives, odds, totals)
        return totals.log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        interests, negatives, odds, totals = ctx.saved_tensors
        scale = (gradient / totals).unsqueeze(-1)
        of_negatives = odds.flatten(0, -2).T @ (interests * scale.to(_PRODUCT_TYPE)).flatten(0, -2)
        return (odds @ negatives) * scale, of_negatives.float(), None


class Retriever(nn.Module):
    def __init__(self, items: ItemTable, encoder: Encoder) -> None:
        super().__init__()
        self.items, self.encoder = items, encoder

    def vectors(self, *products: np.ndarray) -> list[Tensor]:
        """The vectors for each array of products. A product's vector is worked out once."""
        rows, inverse = np.unique(np.concatenate([array.ravel() for array in products]), return_inverse=True)
        table = self.items(tensor(rows))
        if self.training and (rate := self.encoder.recipe.table_dropout):
            table = torch.cat([dropout(table[:, :-1], rate, True), table[:, -1:]], 1)
        parts = table.index_select(0, tensor(inverse)).split([array.size for array in products])
        return [part.view(*array.shape, part.shape[-1]) for part, array in zip(parts, products, strict=True)]

    def loss(self, interests: Tensor, offsets: Tensor, targets: Targets, wanted: Tensor, negatives: Tensor) -> Tensor:
        """interests: [windows, places, interests, WIDTH]. `wanted` and `negatives` are the products' vectors."""
        # Through the bias column, the logits are corrected for how negatives are sampled.
        correction = nn.functional.pad(targets.log_expected[:, None] / BIAS_UNIT, (negatives.shape[1] - 1, 0))
        partitions = Partition.apply(interests, negatives - correction, targets.unseen) + offsets
        logits = (interests.flatten(1, 2) @ wanted.mT).view(*offsets.shape, -1) + offsets[..., None]
        return self.encoder.loss(logits, partitions, targets.weights)
