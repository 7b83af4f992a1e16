"""How much more than others the users with each attribute value choose the most popular products."""

import numpy as np

from polyrec.training.data.events import Histories, spans
from polyrec.training.data.splits import Fold, Split

FAVOURITES = 1000
_PRIOR_CHOICES = 20.0  # expected ones, which pull the lift of a small segment or a rarer product towards none


def segment_lifts(
    events: Histories, tokens: np.ndarray, token_count: int, split: Split, fold: Fold, favourites: np.ndarray
) -> np.ndarray:
    """[tokens, favourites]. Where time matters, recent events count more."""
    at = spans(events.starts[:-1], fold.ends)
    at = at[events.counted[at]]
    ages = (fold.cutoff - events.times[at].astype(np.float64)) / split.pace.horizon
    weights = 0.5**ages if split.kind == "time" else None
    columns = np.full(
        max(events.products.max(initial=0), favourites.max()) + 1, len(favourites)
    )  # the last is for all others
    columns[favourites], width = np.arange(len(favourites)), len(favourites) + 1
    counts = np.zeros((token_count, width))
    for field in tokens.T:
        cells = field[events.users[at]] * width + columns[events.products[at]]
        counts += np.bincount(cells, weights, counts.size).reshape(counts.shape)
    expected = np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1e-9)
    return np.log((counts + _PRIOR_CHOICES) / (expected + _PRIOR_CHOICES))[:, :-1].astype(np.float32)
