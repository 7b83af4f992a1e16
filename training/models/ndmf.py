"""NDMF (Liu, Qu and He, 2021): NeuMF's two branches, with embeddings of the diversity factors k(u) and k(i)."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from polyrec.core.bundle import FACTOR_NAMES, RankerInputs

BUCKETS = 16
_DIVERSITY_FACTORS = 4
_TOKEN_WIDTH = 8
_LAYERS = (32, 16)
_FACTOR_SCALE = 0.2
_EMPHASIS = 0.1
# Where scores start, so that a ranker with little to learn from leans on retrieval, neighbours and popularity.
_PRIOR = {
    "retrieval": 0.7,
    "after_0.85": 1.5,
    "around_0.98": 3.0,
    "popularity": 0.1,
    "own_older": 1.0,
    "newcomer_choice": 0.5,
    "words_mean": 4.0,
    "popular_now": 0.2,
    "follower_lift": 0.4,
    "surge": 0.5,
    "follower_surge": 0.2,
}


class Side(NamedTuple):
    """A user's or an item's inputs."""

    factors: Tensor  # for the GMF branch
    features: Tensor  # for the MLP branch
    diversity: Tensor  # k(u) or k(i), from 0 to 1


class StandardisedLinear(nn.Linear):
    """Learns as if on standardised inputs. It rescales its weights instead, which costs nothing once exported."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.centre, self.scale = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))

    def calibrate(self, sample: Tensor) -> None:
        """For the sample's columns, which come first. A column that never varies is ignored."""
        spread = sample.std(0, correction=0)
        self.centre[: len(spread)], self.scale[: len(spread)] = sample.mean(0), (spread > 1e-4) / spread.clamp(min=0.02)

    def forward(self, inputs: Tensor) -> Tensor:
        weight = self.weight * self.scale
        return nn.functional.linear(inputs, weight, self.bias - weight @ self.centre)


class _Tower(nn.Module):
    """One side's share of the GMF product and of the MLP's first layer."""

    def __init__(self, features: int, hidden: int, diverse: bool) -> None:
        super().__init__()
        self.first_layer = StandardisedLinear(features, hidden)
        # Embedding k straight into the first layer equals embedding it, concatenating, and multiplying.
        self.mlp_diversity = nn.Embedding(BUCKETS, hidden) if diverse else None
        self.gmf_diversity = nn.Embedding(BUCKETS, _DIVERSITY_FACTORS) if diverse else None
        for table in (self.mlp_diversity, self.gmf_diversity):
            if table is not None:
                nn.init.normal_(table.weight, std=0.01)

    def forward(self, side: Side) -> tuple[Tensor, Tensor]:
        if self.mlp_diversity is None or self.gmf_diversity is None:
            return side.factors, self.first_layer(side.features)
        bucket = (side.diversity * (BUCKETS - 0.01)).long()
        factors = torch.cat([side.factors, self.gmf_diversity(bucket)], -1)
        return factors, self.first_layer(side.features) + self.mlp_diversity(bucket)


class Ndmf(nn.Module):
    def __init__(self, factors: int, features: tuple[int, int], layers: tuple[int, ...], diverse: bool = True) -> None:
        """`features` are the widths of the user's and the item's MLP inputs. Without `diverse`, this is NeuMF."""
        super().__init__()
        self.user, self.item = (_Tower(width, layers[0], diverse) for width in features)
        self.gmf_weights = nn.Parameter(torch.ones(factors + diverse * _DIVERSITY_FACTORS))
        widths = (*layers, 1)
        self.mlp = nn.Sequential(*(m for pair in pairwise(widths) for m in (nn.ReLU(), nn.Linear(*pair))))

    def forward(self, users: Side, items: Side, owners: Tensor) -> Tensor:
        """The logit of each item for the user that `owners` gives it."""
        (user_factors, user_hidden), (item_factors, item_hidden) = self.user(users), self.item(items)
        gmf = (user_factors.index_select(0, owners) * item_factors) @ self.gmf_weights[:, None]
        return (gmf + self.mlp(user_hidden.index_select(0, owners) + item_hidden))[:, 0]


class RankerNetwork(nn.Module):
    """NDMF over the pipeline's features. Its MLP branch is also MAIL's ranking tower."""

    def __init__(
        self, inputs: RankerInputs, attribute_tokens: int, context_tokens: int, candidates: Tensor, users: Tensor
    ) -> None:
        """`candidates` and `users` are samples of the inputs, which set their scales."""
        super().__init__()
        self.inputs, width = inputs, len(inputs.candidates)
        self.attributes = nn.Embedding(attribute_tokens, _TOKEN_WIDTH, padding_idx=0)
        self.context = nn.Embedding(context_tokens, _TOKEN_WIDTH, padding_idx=0)
        user_width = len(inputs.users) + _TOKEN_WIDTH * ((attribute_tokens > 1) + (context_tokens > 1))
        self.network = Ndmf(len(FACTOR_NAMES), (user_width, width), _LAYERS)
        self.direct = StandardisedLinear(width, 1)
        # Which features count depends on the moment: followers inside a visit, own items on a return.
        self.emphasis = StandardisedLinear(len(inputs.users), width)
        self._item_factors, self._user_factors = _factors(inputs.candidates), _factors(inputs.users)
        with torch.no_grad():
            for layer in (self.attributes, self.context, self.direct, self.network.mlp[-1]):
                layer.get_parameter("weight").mul_(0.02)
            self.network.gmf_weights.mul_(0.02)
            self.emphasis.weight.zero_(), self.emphasis.bias.zero_()
            for column, name in enumerate(inputs.candidates):
                self.direct.weight[0, column] += _PRIOR.get(name, 0) * candidates[:, column].std(correction=0)
        for layer, sample in ((self.direct, candidates), (self.network.item.first_layer, candidates)):
            layer.calibrate(sample)
            # At full scale the MLP uses the factors to learn its few users and their items by heart.
            layer.scale[self._item_factors] *= _FACTOR_SCALE
        for layer in (self.network.user.first_layer, self.emphasis):
            layer.calibrate(users)
            layer.scale[self._user_factors] *= _FACTOR_SCALE

    def forward(self, candidates: Tensor, owners: Tensor, users: Tensor, attributes: Tensor, context: Tensor) -> Tensor:
        tables = (self.attributes, attributes), (self.context, context)
        described = torch.cat(
            [users, *(table(tokens).sum(1) for table, tokens in tables if table.num_embeddings > 1)], 1
        )
        asking = Side(users[:, self._user_factors], described, users[:, self.inputs.users.index("breadth")])
        offered = Side(
            candidates[:, self._item_factors], candidates, candidates[:, self.inputs.candidates.index("rarity")]
        )
        weights = (self.direct.weight + _EMPHASIS * self.emphasis(users)) * self.direct.scale
        linear = ((candidates - self.direct.centre) * weights.index_select(0, owners)).sum(1)
        return linear + self.network(asking, offered, owners)


def _factors(names: list[str]) -> slice:
    return slice(first := names.index(FACTOR_NAMES[0]), first + len(FACTOR_NAMES))
