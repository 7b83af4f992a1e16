"""What training counted of a candidate, overall and among users with the same attributes."""

from collections.abc import Sequence

import numpy as np

from polyrec.pipeline.kernel import lean, prefetch
from polyrec.pipeline.rank.features.definition import Features, Inputs, features

CODES = ("cluster", "favourite")  # the last columns of `stats`; they are no quantities, and so no inputs


def statistics(names: Sequence[str]) -> Features:
    """The columns of the bundle's `stats`, which training/build/statistics.py defines."""

    def fill(out: np.ndarray, inputs: Inputs) -> None:
        _copy(out, inputs.candidates.products, inputs.model.tables.stats)

    return Features(tuple(names[: -len(CODES)]), fill)


@lean
def _copy(out: np.ndarray, products: np.ndarray, stats: np.ndarray) -> None:
    prefetch(stats, products)
    for at, product in enumerate(products):
        for column in range(out.shape[1]):
            out[at, column] = stats[product, column]


@features("segment_lift", "newcomer_choice")
def segments(out: np.ndarray, inputs: Inputs) -> None:
    """The log of how much more such users choose it; and, without history, of how often newcomers like them do."""
    model, users, pool = inputs.model, inputs.users, inputs.candidates
    columns = model.stat_columns["favourite"], model.stat_columns["newcomer_popularity"]
    known = model.tables.stats, model.tables.segment_lifts
    _segments(out, pool.starts, pool.products, users.starts, users.attributes, *known, *columns)


@lean
def _segments(
    out: np.ndarray,
    starts: np.ndarray,
    products: np.ndarray,
    past_starts: np.ndarray,
    tokens: np.ndarray,
    stats: np.ndarray,
    lifts: np.ndarray,
    favourite: int,
    newcomers: int,
) -> None:
    for user in range(len(starts) - 1):
        for token in tokens[user]:
            for at in range(starts[user], starts[user + 1] if token else 0):
                column = int(stats[products[at], favourite])
                if column >= 0:
                    out[at, 0] += lifts[token, column]
        if past_starts[user] == past_starts[user + 1]:
            for at in range(starts[user], starts[user + 1]):
                out[at, 1] = stats[products[at], newcomers] + out[at, 0]
