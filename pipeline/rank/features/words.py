"""How much a candidate's words and embedding are like those of the user's past."""

import numpy as np

from polyrec.pipeline.content.likeness import ProductHistories, likeness
from polyrec.pipeline.rank.features.definition import Inputs, features


@features("words_last", "words_mean", "words_nearest")
def words(out: np.ndarray, inputs: Inputs) -> None:
    """Likeness to the last product, to recent ones on a faded average, and to the most alike of them."""
    if known := inputs.model.content.words:
        users, candidates = inputs.users, inputs.candidates
        likeness(
            out,
            known,
            ProductHistories(users.starts, users.products, users.weights),
            candidates.starts,
            candidates.products,
        )
