"""The default encoder."""

import torch
from torch import Tensor, nn

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.window import SIGNALS
from polyrec.training.models.encoder import MASKED, Encoded, Encoder, Recipe, dropout
from polyrec.training.models.items import as_interest


class Causal(Encoder):
    pooling = "mixture"
    causal = True
    distance: Tensor
    future: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        steps = torch.arange(recipe.window)[:, None] - torch.arange(recipe.window)
        self.register_buffer("distance", steps.clamp(min=0).log1p())
        self.register_buffer("future", MASKED * (steps < 0))
        self.signals = nn.Linear(SIGNALS, WIDTH, bias=False)
        self.key = nn.Linear(WIDTH, 1)
        self.f1, self.fc, self.f2 = nn.Linear(WIDTH, 128), nn.Linear(2 * WIDTH, 128), nn.Linear(128, WIDTH)
        self.p = nn.Parameter(torch.tensor([0.16, 0.6, 0.3, 0.1, 0.2, 0.0]))
        with torch.no_grad():
            self.key.weight *= 0.1
            self.f2.weight *= 0.1
            self.signals.weight *= 0.3

    def forward(self, behaviour: Tensor, signals: Tensor, owners: Tensor, places: slice) -> Encoded:
        x = self.inputs(behaviour) + self.signals(signals)
        hidden = self.future[places] + MASKED * (owners[:, places, None] != owners[:, None])
        r = (self.key(x).transpose(-1, -2) + hidden - 5 * self.p[0] * self.distance[places]).softmax(-1)
        context = r @ x
        e = behaviour[..., :-1].detach()
        alike, parts = torch.sigmoid((e @ e.transpose(-1, -2) - self.p[2]) * self.p[1] * 10), []
        for _ in range(self.recipe.interests - 1):
            seed = r.argmax(-1, keepdim=True).expand(-1, -1, self.recipe.window)
            parts.append(r * alike.gather(1, seed))
            r = r - parts[-1]
        w = torch.stack([*parts, r], 2)
        mass = w.sum(-1, keepdim=True) + 1e-6
        h = ((w / mass).flatten(1, 2) @ x).unflatten(1, (-1, self.recipe.interests)) + self.p[3] * 5 * context[
            :, :, None
        ]
        inner = (self.f1(h) + self.fc(torch.cat([context, x[:, places]], -1))[:, :, None]).relu()
        o = h + self.f2(dropout(inner, 0.1, self.training))
        return Encoded(as_interest(o[..., :-1], (3 * self.p[5]).exp()), o[..., -1] + mass[..., 0].log() * self.p[4] * 5)

    def loss(self, logits: Tensor, partitions: Tensor) -> Tensor:
        return nn.functional.softplus(partitions.logsumexp(1, keepdim=True) - self.scores(logits))

    def scores(self, logits: Tensor) -> Tensor:
        return logits.logsumexp(1)
