"""MGNM (Tian et al., arXiv 2205.01286), as the paper has it. docs/models.md lists the departures."""

import torch
from torch import Tensor, nn

from polyrec.core.bundle import WIDTH
from polyrec.training.models.encoder import MASKED, Encoded, Encoder, own_events, squash
from polyrec.training.models.recipe import Recipe

CONVOLUTIONS = 2
ROUTING_PASSES = 3
GRAPH_SPARSITY = 1e-5
_LSTM_WIDTH = 16
_STEP_BUDGET = 200_000
_RELU_SHIFT = 0.05  # unshifted, ReLU would keep interests in one orthant, while item vectors fill the sphere


class Mgnm(Encoder):
    pooling = "attention"

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        levels = (CONVOLUTIONS + 1, recipe.interests)
        self.user = nn.Linear(WIDTH, WIDTH)
        self.convolutions = nn.Parameter(_near_identity(CONVOLUTIONS) / 2)
        self.capsules = nn.Parameter(_near_identity(*levels))
        self.lstm = nn.LSTM(WIDTH, _LSTM_WIDTH, batch_first=True, bidirectional=True)
        self.from_lstm = nn.Linear(2 * _LSTM_WIDTH, WIDTH)
        self.projections = nn.Parameter(_near_identity(*levels))
        self.first_logits = nn.Buffer(nn.init.trunc_normal_(torch.empty(*levels, 1, recipe.window)))

    @property
    def planned_steps(self) -> int:
        """A step costs several times that of any other encoder, and more the longer the window."""
        return min(self.recipe.steps, _STEP_BUDGET // self.recipe.window**2)

    def forward(self, behaviour: Tensor, signals: Tensor, owners: Tensor, places: slice) -> Encoded:
        own = own_events(owners)
        history = self.inputs(behaviour) * own
        user = self.user(history.sum(1, keepdim=True) / own.sum(1, keepdim=True))
        graph = torch.sigmoid((history * user) @ history.transpose(-1, -2) / WIDTH**0.5) * own * own.transpose(-1, -2)
        scale = (graph.sum(-1, keepdim=True) + 1e-6).rsqrt()
        normalised = scale * graph * scale.transpose(-1, -2)
        levels = [history]
        for weights in self.convolutions:
            levels.append(nn.functional.leaky_relu((levels[-1] + normalised @ levels[-1]) @ weights, 0.5))

        # [windows, levels, interests, window, WIDTH]
        votes = torch.einsum("blnd,lkde->blkne", torch.stack(levels, 1), self.capsules) / WIDTH**0.5
        logits = self.first_logits + MASKED * (1 - own.transpose(-1, -2)[:, None, None])
        for done in range(ROUTING_PASSES):
            capsules = squash(logits.softmax(-1) @ votes)
            logits = logits + capsules @ votes.transpose(-1, -2)
            if done == 0:
                votes = votes + self.from_lstm(self.lstm(votes.flatten(0, 2))[0]).view_as(votes)
        projected = torch.einsum("blkd,lkde->blke", capsules[..., 0, :], self.projections)
        projected = (projected + _RELU_SHIFT).relu() - _RELU_SHIFT
        return self.at_last_place(projected.flatten(1, 2), GRAPH_SPARSITY * graph.sum((1, 2)).mean())

    def scores(self, logits: Tensor) -> Tensor:
        by_level = logits.unflatten(1, (-1, self.recipe.interests))
        return (by_level.softmax(2) * by_level).sum(2).amax(1)


def _near_identity(*count: int) -> Tensor:
    return torch.eye(WIDTH) + 0.02 * torch.randn(*count, WIDTH, WIDTH)
