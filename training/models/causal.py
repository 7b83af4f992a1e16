"""The default encoder: it clusters the history around K seed items and makes an interest of each cluster.

The interests form a mixture, so an item's score is the log of the sum of their odds.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.users.window import SIGNALS
from polyrec.training.models.encoder import MASKED, Encoded, Encoder, dropout
from polyrec.training.models.recipe import Recipe

_HIDDEN_DROPOUT = 0.1
_SEED_WEIGHT_POWER = 0.3  # in choosing a seed, distance from the others matters more than an event's weight
_ALLOWED_COSINE, _LIKENESS_PENALTY = 0.4, 0.3
_BALANCE = 0.1
_SHARPEST = 30.0  # the longest interest; far beyond it, odds overflow


class Scalars(nn.Module):
    """Learned numbers. Adam moves every parameter at one pace, and these have further to go than a weight has."""

    def __init__(self, *values: float, shape: tuple[int, ...] = (), pace: float = 5.0) -> None:
        super().__init__()
        self._pace, self._shape = pace, shape
        self.slowed = nn.Parameter(torch.tensor(values) / pace)

    def forward(self) -> Tensor:
        return self._pace * self.slowed.view(self._shape)


class Attention(nn.Module):
    """Two heads of self-attention, each of which fades with the log of the distance."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.queries, self.keys, self.values, self.out = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4))
        self.fading = Scalars(0.3, 1.5, shape=(2, 1, 1))
        nn.init.zeros_(self.out.weight)

    def forward(self, events: Tensor, hidden: Tensor, distance: Tensor) -> Tensor:
        normed, window = self.norm(events), len(distance)
        queries, keys, values = (
            layer(normed).view(-1, window, 2, WIDTH // 2).transpose(1, 2)
            for layer in (self.queries, self.keys, self.values)
        )
        logits = queries @ keys.transpose(2, 3) / math.sqrt(WIDTH / 2) + (hidden[:, None] - self.fading() * distance)
        mixed = (logits.softmax(-1) @ values).transpose(1, 2).reshape(-1, window, WIDTH)
        return events + dropout(self.out(mixed), _HIDDEN_DROPOUT, self.training)


class Causal(Encoder):
    pooling = "mixture"
    causal = True

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        steps_back = torch.arange(recipe.window)[:, None] - torch.arange(recipe.window)
        self.distance, self.future = nn.Buffer(steps_back.clamp(min=0).log1p()), nn.Buffer(MASKED * (steps_back < 0))
        self.signals = nn.Linear(SIGNALS, WIDTH, bias=False)
        self.attention = Attention() if recipe.attention else None
        self.salience = nn.Linear(WIDTH, 1, bias=False)
        self.from_cluster, self.from_user = nn.Linear(WIDTH, 2 * WIDTH, bias=False), nn.Linear(2 * WIDTH, 2 * WIDTH)
        self.adjustment = nn.Linear(2 * WIDTH, WIDTH)
        self.fading, self.own_fading = Scalars(0.8), Scalars(*[0.0] * recipe.interests, shape=(-1, 1))
        self.log_tightness, self.log_sharpness = Scalars(math.log(8), pace=3), Scalars(0.0, pace=3)
        self.share_power = Scalars(1.0)
        with torch.no_grad():
            for layer, scale in ((self.signals, 0.3), (self.salience, 0.1), (self.adjustment, 0.1)):
                layer.weight *= scale

    def forward(self, behaviour: Tensor, signals: Tensor, owners: Tensor, places: slice) -> Encoded:
        recipe, distance = self.recipe, self.distance[places]
        events = self.inputs(behaviour) + self.signals(signals)
        if self.attention is None:
            hidden = self._hidden(owners, places)
        else:
            everywhere = self._hidden(owners, slice(None))
            events, hidden = self.attention(events, everywhere + self.future, self.distance), everywhere[:, places]
        # [windows, places, window]: how much each event matters at each place
        recency = self.future[places] - self.fading() * distance
        weights = (self.salience(events).view(-1, 1, recipe.window) + hidden + recency).softmax(-1)

        # [windows, places, interests, window]: each event shares its weight among the seeds that it is like
        count = len(distance)
        likeness = self._likeness_to_seeds(behaviour.detach(), weights.detach(), count)
        shares = (likeness * self.log_tightness().exp()).softmax(2) * weights[:, :, None]
        shares = shares * (-self.own_fading() * distance[:, None]).exp()
        masses = shares.sum(-1, keepdim=True) + 1e-6
        sums = shares.view(-1, count * recipe.interests, recipe.window) @ events
        clusters = sums.view(-1, count, recipe.interests, WIDTH) / masses

        user = self.from_user(torch.cat([weights @ events, events[:, places]], -1))
        inner = (self.from_cluster(clusters) + user[:, :, None]).relu()
        adjustment = self.adjustment(dropout(inner, _HIDDEN_DROPOUT, self.training))
        directions = (clusters + adjustment)[..., :-1]
        lengths = (directions.square().sum(-1, keepdim=True) + 1e-4).sqrt()
        scale = self.log_sharpness().exp() / recipe.temperature / WIDTH ** ((1 - recipe.unit_length) / 2)
        sharpness = (lengths ** (1 - recipe.unit_length) * scale).clamp(max=_SHARPEST)
        offsets = (self.share_power() * masses.log() + adjustment[..., -1:])[..., 0]
        units = directions / lengths
        return Encoded(self.as_interests(units * sharpness), offsets, self._likeness_penalty(units))

    def loss(self, logits: Tensor, partitions: Tensor, weights: Tensor) -> Tensor:
        # Each interest's odds for a target, against all the negatives. The bounds keep their sum finite and above 0.
        odds = (logits - partitions.logsumexp(-1)[..., None, None]).clamp(-40, 30).exp()
        mixed = odds.sum(-2)
        # Each interest has to explain some of the targets.
        explained = (odds * (weights / mixed).unsqueeze(-2)).sum((0, 1, 3))
        balance = (len(explained) * explained + 1e-4).log().mean()
        return ((mixed.log1p() - mixed.log()) * weights).sum() - _BALANCE * balance

    def scores(self, logits: Tensor) -> Tensor:
        return logits.logsumexp(1)

    def _hidden(self, owners: Tensor, places: slice) -> Tensor:
        """[windows, places, window]: MASKED for other owners' events and, in training, some at random."""
        hidden = owners[:, places, None] != owners[:, None]
        if self.training and self.recipe.event_dropout:
            dropped = torch.rand(owners.shape, device=owners.device) < self.recipe.event_dropout
            hidden = hidden | (dropped[:, None] & (self.distance[places] > 0))
        return MASKED * hidden.float()

    def _likeness_to_seeds(self, behaviour: Tensor, weights: Tensor, places: int) -> Tensor:
        """The first seed is the weightiest event, and each next one a weighty event far from the seeds so far."""
        directions, window = behaviour[..., :-1], self.recipe.window
        cosines, standing = directions @ directions.transpose(1, 2), weights ** (_SEED_WEIGHT_POWER / 2)
        if self.training and self.recipe.table_dropout:
            lengths = cosines.diagonal(dim1=1, dim2=2).rsqrt()
            cosines = cosines * lengths[:, None] * lengths[..., None]
        likeness, claim = [], standing
        for _ in range(self.recipe.interests):
            likeness.append(cosines.gather(1, claim.argmax(-1, keepdim=True).repeat(1, 1, window)))
            apart = standing * (1.001 - likeness[-1])
            claim = apart if len(likeness) == 1 else torch.minimum(claim, apart)
        return torch.cat(likeness, 2).view(-1, places, self.recipe.interests, window)

    def _likeness_penalty(self, units: Tensor) -> Tensor | float:
        """For each pair, since one idle interest could keep the mean cosine low while the others coincide."""
        pairs = math.comb(self.recipe.interests, 2)
        if not (self.training and pairs):
            return 0.0
        excess = functional.relu(units @ units.transpose(2, 3) - _ALLOWED_COSINE).triu(1)
        return _LIKENESS_PENALTY * excess.sum((2, 3)).mean() / pairs
