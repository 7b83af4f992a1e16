"""NDMF's user factor k(u), and the lift that it gives to long-tail items."""

import math

import numpy as np

from polyrec.pipeline.kernel import kernel

ACTIVITY_SHARE = 0.5  # the paper's omega
NOVELTY_LIFT = 10.0  # its alpha, in log-odds at novelty 1
UNKNOWN_BREADTH = 0.5
_FULLY_ACTIVE = 1000  # events


@kernel
def user_breadth(events: int, clusters_touched: int, clusters: int) -> float:
    """NDMF's k(u): how active a user is, and across how many clusters of categories."""
    activity = min(1.0, math.log(1 + events) / math.log(_FULLY_ACTIVE))
    return ACTIVITY_SHARE * activity + (1 - ACTIVITY_SHARE) * clusters_touched / max(clusters, 1)


def long_tail_lift(novelty: float, breadth: float | np.ndarray, rarity: np.ndarray) -> np.ndarray:
    return NOVELTY_LIFT * novelty * breadth * rarity
