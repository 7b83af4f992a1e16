"""What a fold's events say of each product. A person counts once, and counts mean the same in every fold."""

import numpy as np

from polyrec.core.bundle import FACTOR_NAMES
from polyrec.pipeline.rank.features.product import CODES
from polyrec.training.build.diversity_factors import rarity
from polyrec.training.data.cases import NEWCOMER_EVENTS
from polyrec.training.data.events import Histories, spans
from polyrec.training.data.splits import Fold

_COUNTED = ("popularity", "newcomer_popularity", "repeat_rate", "audience_activity", "place_in_histories", "trained")
STATISTICS = [*_COUNTED, *FACTOR_NAMES, "rarity", *CODES]  # the columns of a bundle's `stats`
_PRIOR_EVENTS = 5  # an average over a product's events starts from this many at the overall mean


def product_statistics(
    events: Histories, is_return: np.ndarray, fold: Fold, product_count: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The columns that come from events, and the counts that popular lists start from."""
    owned = spans(events.starts[:-1], fold.ends)
    userless = np.arange(events.starts[-1], len(events.times))
    visible = np.concatenate([owned, userless[events.times[userless] <= fold.cutoff]])
    users = events.users[owned]
    place, length = owned - events.starts[users], (fold.ends - events.starts[:-1])[users]

    def count(at: np.ndarray) -> np.ndarray:
        """Scaled to the total that all the events would give."""
        at = at[events.counted[at]]
        return np.bincount(events.products[at], minlength=product_count) * (len(events.times) / max(len(visible), 1))

    def average(values: np.ndarray) -> np.ndarray:
        products = events.products[owned]
        deviations = np.bincount(products, values - values.sum() / max(len(values), 1), product_count)
        return deviations / (np.bincount(products, minlength=product_count) + _PRIOR_EVENTS)

    people, newcomers = count(visible), count(owned[place < NEWCOMER_EVENTS])
    columns = {
        "popularity": np.log1p(people),
        "newcomer_popularity": np.log1p(newcomers),
        "repeat_rate": average(is_return[owned]),
        "audience_activity": average(np.log(length)),
        "place_in_histories": average(place / length),
        "trained": people > 0,
        "rarity": rarity(people.round()),
    }
    return columns, (newcomers + people / 10).astype(np.float32)
