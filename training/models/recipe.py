"""An encoder's size and training, derived from the shape of the data. The rules were chosen on validation users."""

import math
from dataclasses import dataclass, replace

import numpy as np

STEP_EVENTS = 2048
_FEWEST_STEPS, _AMPLE_STEPS = 240, 3000
_FEWEST_EPOCHS = 1.5


@dataclass(frozen=True)
class Recipe:
    interests: int
    window: int
    attention: bool  # whether the causal encoder has a self-attention block
    temperature: float
    unit_length: float  # 1 makes the causal encoder's interests unit vectors; less lets their length tell confidence

    dropout: float  # of the entries of the encoder's input
    event_dropout: float
    table_dropout: float  # of the entries of every item vector, targets included
    backwards_share: float  # of steps that read histories from last to first

    target_decay: float  # how much less each later event counts as a target
    heavy_user_discount: float  # an example counts by its user's number of events to the minus this
    stride: int  # every stride-th event ends an example
    step_examples: int
    negatives: int
    steps: int  # about as many as are needed; validation decides

    spectral_start: bool
    table_rate: float
    network_rate: float
    bias_pace: float  # how much faster than the table's other entries an item's bias learns
    weight_decay: float

    @property
    def targets(self) -> int:
        return int(3 / (1 - self.target_decay))


def _between(value: float, zero: float, one: float) -> float:
    """Where the value lies on a log scale, from 0 to 1."""
    return float(np.clip(math.log(value / zero) / math.log(one / zero), 0, 1))


def recipe_for(causal: bool, interests: int, lengths: np.ndarray, counts: np.ndarray) -> Recipe:
    """`lengths` are the users' numbers of events, and `counts` the products'."""
    events = int(counts.sum())
    short = _between(events / np.count_nonzero(lengths), 64, 9)  # histories
    scarce = _between(events / np.count_nonzero(counts), 200, 50)  # events per product
    ample = _between(events, 200_000, 800_000)
    tiny = scarce * (1 - short) * (1 - ample)
    epoch = events / STEP_EVENTS
    stride = round(4 ** max(1 - short - tiny / 2, ample))
    recipe = Recipe(
        interests=interests,
        window=round(50 - 30 * short),
        attention=short < 0.5 and scarce < 0.5,
        temperature=0.1 + 0.1 * short,
        unit_length=1 - 0.5 * scarce,
        dropout=0.2 + 0.3 * short,
        event_dropout=0.4 * short,
        table_dropout=0.25 * tiny,
        backwards_share=0.25 * tiny,
        target_decay=0.9 - 0.4 * short,
        heavy_user_discount=0.5 * (1 - scarce),
        stride=stride,
        step_examples=STEP_EVENTS // stride,
        negatives=512,
        steps=round(
            np.clip((10 + 4 * short + 20 * tiny) * epoch, _FEWEST_STEPS, max(_AMPLE_STEPS, _FEWEST_EPOCHS * epoch))
        ),
        spectral_start=short < 0.5,
        table_rate=0.004 * 4**short,
        network_rate=0.004 / 4**short,
        bias_pace=10 ** (1 - short),
        weight_decay=0.05 + 0.25 * scarce,
    )
    if causal:
        return recipe
    # These encoders read a whole window for each example, so they get shorter windows and fewer examples.
    return replace(
        recipe,
        window=round(20 - 10 * short),
        temperature=0.1,
        step_examples=256,
        stride=2 * stride - 1,
        spectral_start=True,
        table_rate=0.004,
        steps=min(2 * recipe.steps, max(recipe.steps, 2000)),
    )


def recipe_without_events(interests: int) -> Recipe:
    """That of short histories, with flat scores: vectors from words alone are little to be sure of."""
    return replace(recipe_for(True, interests, np.ones(1), np.ones(1)), temperature=0.5, unit_length=1.0)
