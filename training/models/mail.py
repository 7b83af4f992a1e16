"""MAIL's zero-shot tower (Feng et al., arXiv 2108.13592): attributes in, virtual behaviour out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from polyrec.core.bundle import WIDTH
from polyrec.training.models.encoder import MASKED, dropout
from polyrec.training.models.items import as_item

VIRTUAL_EVENTS = 8
ATTRIBUTE_WIDTH = 16
_HIDDEN, _CODE = 128, 64
_DROPOUT = 0.2


class AttentionPool(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, bias=False))

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        return ((self.attention(vectors) + MASKED * (1 - present)).softmax(1) * vectors).sum(1)


class Residual(nn.Module):
    """Layers after the first also see the block's input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, _HIDDEN)
        self.second = nn.Linear(_HIDDEN + inputs, _HIDDEN)
        self.last = nn.Linear(_HIDDEN + inputs, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = dropout(functional.leaky_relu(self.first(inputs)), _DROPOUT, self.training)
        hidden = functional.leaky_relu(self.second(torch.cat([hidden, inputs], -1)))
        return self.last(torch.cat([dropout(hidden, _DROPOUT, self.training), inputs], -1))


class Imputer(nn.Module):
    """Two autoencoders whose codes are pulled into one space, so that either decoder can read either code."""

    def __init__(self, fields: int) -> None:
        super().__init__()
        self.attribute_pool, self.behaviour_pool = AttentionPool(ATTRIBUTE_WIDTH), AttentionPool(WIDTH)
        self.attribute_encoder, self.behaviour_encoder = Residual(ATTRIBUTE_WIDTH, _CODE), Residual(WIDTH, _CODE)
        self.attribute_decoder = Residual(_CODE, fields * ATTRIBUTE_WIDTH)
        self.behaviour_decoder = Residual(_CODE, VIRTUAL_EVENTS * WIDTH)

    def attribute_code(self, attributes: Tensor) -> Tensor:
        return self.attribute_encoder(self.attribute_pool(attributes, torch.ones_like(attributes[..., :1])))

    def forward(self, attributes: Tensor) -> Tensor:
        return self.behaviour_decoder(self.attribute_code(attributes)).unflatten(1, (VIRTUAL_EVENTS, WIDTH))

    def loss(self, attributes: Tensor, behaviour: Tensor, present: Tensor) -> Tensor:
        """Cross-modal reconstruction plus MMD. behaviour: [users, VIRTUAL_EVENTS, WIDTH]; present: [..., 1]."""
        codes = self.attribute_code(attributes), self.behaviour_encoder(self.behaviour_pool(behaviour, present))
        total = mmd(*codes)
        for code in codes:
            total = total + (self.attribute_decoder(code).view_as(attributes) - attributes).square().mean()
            errors = (self.behaviour_decoder(code).view_as(behaviour) - behaviour).square() * present
            total = total + errors.sum() / present.sum()
        return total


def mmd(first: Tensor, second: Tensor) -> Tensor:
    """The squared maximum mean discrepancy, over all pairs, under a Gaussian kernel of width 1."""

    def kernel(left: Tensor, right: Tensor) -> Tensor:
        squared = left.square().sum(1, keepdim=True) + right.square().sum(1) - 2 * left @ right.T
        return (-squared / 2).exp().mean()

    return kernel(first, first) + kernel(second, second) - 2 * kernel(first, second)


class ZeroShotTower(nn.Module):
    def __init__(self, tokens: int, fields: int) -> None:
        super().__init__()
        self.attributes = nn.Embedding(tokens, ATTRIBUTE_WIDTH)
        self.imputer = Imputer(fields)
        nn.init.normal_(self.attributes.weight, std=0.3)

    def forward(self, attributes: Tensor) -> Tensor:
        """[users, fields] of tokens -> [users, VIRTUAL_EVENTS, WIDTH], shaped like item vectors."""
        virtual = self.imputer(self.attributes(attributes))
        return as_item(virtual[..., :-1], virtual[..., -1:])
