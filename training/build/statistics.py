"""What a fold's events say of each product. Counts are scaled so that they mean the same in every fold."""

import numpy as np

from polyrec.pipeline.rank.layout import PRODUCT_FEATURES, STAT_COLUMNS, STAT_RARITY
from polyrec.training.build.diversity_factors import rarity
from polyrec.training.data.events import Events, spans
from polyrec.training.data.splits import NEWCOMER_EVENTS, Fold, Split

_PERIODS = 7
_PRIOR_EVENTS = 5  # an average over a product's events starts from this many at the overall mean


def product_statistics(
    events: Events, is_return: np.ndarray, split: Split, fold: Fold, product_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """`stats` without its factors and clusters, and the counts that popular lists go by."""
    owned = spans(events.starts[:-1], fold.ends)
    userless = np.arange(events.starts[-1], len(events.times))
    visible = np.concatenate([owned, userless[events.times[userless] <= fold.cutoff]])
    users = events.users[owned]
    place, length = owned - events.starts[users], (fold.ends - events.starts[:-1])[users]
    newcomers = owned[place < NEWCOMER_EVENTS]

    def count(at: np.ndarray, half_life: float | None = None) -> np.ndarray:
        """Scaled to the total that all the events would give over that long."""
        weights, total = np.sqrt(events.weights[at]), len(events.times) * len(at) / len(visible)
        if half_life:
            weights = weights * 0.5 ** ((fold.cutoff - events.times[at].astype(np.float64)) / half_life)
            total *= min(1, half_life / split.horizon / 10)
        counts = np.bincount(events.products[at], weights, product_count)
        return counts * total / max(counts.sum(), 1e-9)

    def average(values: np.ndarray) -> np.ndarray:
        products = events.products[owned]
        deviations = np.bincount(products, values - values.mean(), product_count)
        return deviations / (np.bincount(products, minlength=product_count) + _PRIOR_EVENTS)

    counts = {"popularity": count(visible), "newcomer_popularity": count(newcomers)}
    columns = {
        "repeat_rate": average(is_return[owned]),
        "audience_activity": average(np.log(length)),
        "place_in_histories": average(place / length),
    }
    popular = counts["newcomer_popularity"] + counts["popularity"] / 10
    # Held-out users' events lie before the cut-off, so time features would show them their future.
    if split.kind == "time":
        counts |= {f"popularity_{days}": count(visible, days * split.horizon / 7) for days in (1, 3, 10, 40)}
        counts["recent_newcomer_popularity"] = count(newcomers, 3 * split.horizon / 7)
        counts["steady_popularity"] = _median_counts(events, visible, fold.cutoff, split.horizon, product_count)
        first_seen = np.full(product_count, fold.cutoff, np.uint32)
        np.minimum.at(first_seen, events.products[visible], events.times[visible])
        columns["age"] = np.log1p(np.minimum((fold.cutoff - first_seen) / split.horizon, 8))
        popular = counts["popularity_1"] + counts["popularity_3"] + counts["popularity_40"] / 30
    stats = np.zeros((product_count, STAT_COLUMNS), np.float32)
    for name, values in (columns | {name: np.log1p(values) for name, values in counts.items()}).items():
        stats[:, PRODUCT_FEATURES.index(name)] = values
    stats[:, STAT_RARITY] = rarity(counts["popularity"].round())
    return stats, popular.astype(np.float32)


def _median_counts(events: Events, visible: np.ndarray, cutoff: int, horizon: int, product_count: int) -> np.ndarray:
    """Over the last periods of half a horizon, each scaled to the same total."""
    periods = (cutoff - events.times[visible].astype(np.int64)) * 2 // horizon
    counts = np.array(
        [np.bincount(events.products[visible[periods == back]], minlength=product_count) for back in range(_PERIODS)]
    )
    return np.median(counts / counts.sum(1, keepdims=True).clip(min=1), 0) * len(events.times) / 10
