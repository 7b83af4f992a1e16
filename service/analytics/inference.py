"""The statistics of an experiment. Users are the unit, and every test holds however often it is looked at.

Intervals use Robbins' normal-mixture boundary (Howard, Ramdas, McAuliffe and Sekhon, 2021). The split is checked by a
Dirichlet-multinomial Bayes factor (Lindon and Malek, 2022).
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

import numpy as np

from polyrec.core.impressions.user_tallies import CLICKED_LISTS, CLICKS, LISTS, PURCHASES
from polyrec.core.schema.analytics import Estimate, Metric, SplitCheck, Verdict

METRICS: tuple[Metric, ...] = get_args(Metric)
ERROR_RATE = 0.05
SKEW_ERROR_RATE = 0.001
MIN_USERS = 100  # per variant; below this, means are too far from normal

_MIXTURE_USERS = 1200  # makes intervals tightest at about 10,000 users
_SPLIT_PRIOR_USERS = 100


class Sums(NamedTuple):
    """Of one metric, over users."""

    users: int
    total: float
    squares: float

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
    totals: list[float]  # one per metric
    squares: list[float]

    def of(self, metric: Metric) -> Sums:
        return Sums(self.users, self.totals[METRICS.index(metric)], self.squares[METRICS.index(metric)])


def moments_of(shards: Iterable[np.ndarray]) -> Moments:
    users, lists, totals, squares = 0, 0, np.zeros(len(METRICS)), np.zeros(len(METRICS))
    for shard in shards:
        tallies = shard[shard[:, LISTS] > 0]
        by_metric = {
            "click_through": tallies[:, CLICKED_LISTS] / tallies[:, LISTS],
            "clicks_per_user": tallies[:, CLICKS],
            "conversion": tallies[:, PURCHASES] > 0,
        }
        values = np.array([by_metric[metric] for metric in METRICS], float)
        users += len(tallies)
        lists += int(tallies[:, LISTS].sum())
        totals += values.sum(axis=1)
        squares += np.square(values).sum(axis=1)
    return Moments(users, lists, totals.tolist(), squares.tolist())


def estimate(sums: Sums) -> Estimate:
    if sums.users < MIN_USERS or not sums.variance:
        return Estimate(value=sums.mean if sums.users else None)
    margin = _boundary(sums.users, ERROR_RATE) * math.sqrt(sums.variance / sums.users)
    return Estimate(value=sums.mean, low=max(sums.mean - margin, 0), high=sums.mean + margin)


def compare(control: Sums, variant: Sums, comparisons: int) -> tuple[Estimate, Verdict]:
    """The error rate is shared among the `comparisons` that an experiment makes with its control."""
    result = estimate(variant)
    if variant.users and control.total:
        result.lift = variant.mean / control.mean - 1
    if min(control.users, variant.users) < MIN_USERS:
        return result, "too_early"

    # A small variant that has had no luck yet shows too little variance of its own; both together show more.
    both = Sums(*np.add(control, variant).tolist())
    own = np.array([control.variance / control.users, variant.variance / variant.users])
    pooled = both.variance / np.array([control.users, variant.users])
    margins = _boundary(both.users, ERROR_RATE / comparisons) ** 2 * max(own, pooled, key=sum)
    result.lift_low, result.lift_high = _lift_bounds(control.mean, variant.mean, *margins.tolist())
    if (variant.mean - control.mean) ** 2 <= margins.sum():
        return result, "undecided"
    return result, "better" if variant.mean > control.mean else "worse"


def check_split(users: Sequence[int], shares: Sequence[float]) -> SplitCheck:
    log_evidence = math.lgamma(_SPLIT_PRIOR_USERS) - math.lgamma(_SPLIT_PRIOR_USERS + sum(users))
    for count, share in zip(users, shares, strict=True):
        prior = _SPLIT_PRIOR_USERS * share
        log_evidence += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    p_value = math.exp(-max(log_evidence, 0))
    return SplitCheck(skewed=p_value < SKEW_ERROR_RATE, p_value=p_value)


def _boundary(users: int, error_rate: float) -> float:
    """How many standard errors an interval spans each way: about 3, where a single look would take 1.96."""
    spread = users / _MIXTURE_USERS
    return math.sqrt((1 + 1 / spread) * (math.log1p(spread) - 2 * math.log(error_rate)))


def _lift_bounds(
    control: float, variant: float, control_margin: float, variant_margin: float
) -> tuple[float | None, float | None]:
    """Fieller's interval, from squared margins. It leaves out 0 exactly when the verdict is decided."""
    scale = control**2 - control_margin
    if scale <= 0:
        return None, None
    reach = math.sqrt(variant**2 * control_margin + scale * variant_margin)
    return max((control * variant - reach) / scale, 0) - 1, (control * variant + reach) / scale - 1
