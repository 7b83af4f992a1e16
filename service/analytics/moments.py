"""Each figure's value for one person, and its sums over a variant's people."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polyrec.core.schema.analytics import Figure


class Sums(NamedTuple):
    """Of one figure, over users."""

    users: int = 0
    total: float = 0
    squares: float = 0

    @staticmethod
    def of_all(parts: Sequence["Sums"]) -> "Sums":
        return Sums(*map(sum, zip(*parts, strict=True)))

    @property
    def mean(self) -> float:
        return self.total / self.users

    @property
    def variance(self) -> float:
        return max(self.squares - self.total * self.mean, 0) / (self.users - 1)


class Moments(NamedTuple):
    """All that the results need to know of a variant's users."""

    users: int
    lists: int
    sums: dict[Figure, Sums]
    crossed: int = 0  # users who met another variant later, under another id

    @staticmethod
    def of_all(parts: Sequence["Moments"]) -> "Moments":
        users, lists, sums, crossed = zip(*parts, strict=True)
        figures = {figure: Sums.of_all([part[figure] for part in sums]) for figure in sums[0]}
        return Moments(sum(users), sum(lists), figures, sum(crossed))


def moments_of(tallies: np.ndarray, purchases: np.ndarray, revenue: np.ndarray) -> Moments:
    """From a row of TALLIES for each person, and the number and value of all their purchases since they entered."""
    figures: dict[Figure, np.ndarray] = {
        "click_through": tallies["clicked_lists"] / tallies["lists"],
        "clicks_per_user": tallies["clicks"].astype(float),
        "conversion": (purchases > 0).astype(float),
        "revenue_per_user": revenue,
        "credited_conversion": (tallies["credited_purchases"] > 0).astype(float),
    }
    sums = {name: Sums(len(each), float(each.sum()), float(np.square(each).sum())) for name, each in figures.items()}
    return Moments(len(tallies), int(tallies["lists"].sum()), sums)
