"""Each encoder's defaults, derived from the shape of the data."""

from dataclasses import replace

import numpy as np

from polyrec.core.settings import EncoderName
from polyrec.training.models.causal import Causal
from polyrec.training.models.comirec import DynamicRouting, SelfAttentive
from polyrec.training.models.encoder import Encoder, Recipe
from polyrec.training.models.mgnm import Mgnm

ENCODERS: dict[EncoderName, type[Encoder]] = {
    "causal": Causal,
    "comirec-sa": SelfAttentive,
    "comirec-dr": DynamicRouting,
    "mgnm": Mgnm,
}


def recipe_for(name: EncoderName, interests: int, lengths: np.ndarray, counts: np.ndarray) -> Recipe:
    """`lengths` are the users' numbers of events, and `counts` the products'."""
    long = np.median(lengths[lengths > 0]) > 20
    dense = counts.sum() / np.count_nonzero(counts) > 40
    recipe = Recipe(
        interests=interests,
        window=50 if long else 20,
        dropout=0.2 if dense else 0.5,
        targets=10 if long else 4,
        target_decay=0.9 if long else 0.7,
        stride=4 if long else 1,
        batch_examples=512 if long else 2048,
        negatives=512,
        learning_rate=0.004,
        weight_decay=0.05,
    )
    if ENCODERS[name].causal:
        return recipe
    return replace(recipe, window=20 if long else 10, stride=recipe.stride * 2 - 1, batch_examples=256)
