"""ComiRec's two extractors (Cen et al., arXiv 2005.09347). docs/models.md lists the departures."""

import torch
from torch import Tensor, nn

from polyrec.core.bundle import WIDTH
from polyrec.training.models.encoder import MASKED, Encoded, Encoder, own_events, squash
from polyrec.training.models.recipe import Recipe

ROUTING_PASSES = 3


class SelfAttentive(Encoder):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.positions = nn.Parameter(torch.zeros(recipe.window, WIDTH))
        self.attention = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH, bias=False), nn.Tanh(), nn.Linear(4 * WIDTH, recipe.interests, bias=False)
        )

    def forward(self, behaviour: Tensor, signals: Tensor, owners: Tensor, places: slice) -> Encoded:
        history = self.inputs(behaviour)
        logits = self.attention(history + 8 * self.positions) + MASKED * (1 - own_events(owners))
        return self.at_last_place(logits.softmax(1).transpose(1, 2) @ history)


class DynamicRouting(Encoder):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        # Each matrix is a learned change to a multiple of the identity, so routing starts from the items themselves.
        self.changes = nn.Parameter(0.02 * torch.randn(recipe.window, WIDTH, recipe.interests * WIDTH))
        self.gains = nn.Parameter(torch.linspace(0.3, 1, recipe.window)[:, None, None].repeat(1, recipe.interests, 1))

    def forward(self, behaviour: Tensor, signals: Tensor, owners: Tensor, places: slice) -> Encoded:
        history = self.inputs(behaviour) * own_events(owners) / WIDTH**0.5
        changed = (history.transpose(0, 1) @ self.changes).unflatten(-1, (-1, WIDTH)).transpose(0, 1)
        votes = (0.25 * changed + self.gains * history.unsqueeze(2)).transpose(1, 2).contiguous()
        fixed, logits = votes.detach(), torch.zeros_like(votes[..., :1])
        for _ in range(ROUTING_PASSES - 1):
            logits = logits + fixed @ squash(logits.softmax(1).transpose(-1, -2) @ fixed).transpose(-1, -2)
        return self.at_last_place(squash(logits.softmax(1).transpose(-1, -2) @ votes)[:, :, 0])
