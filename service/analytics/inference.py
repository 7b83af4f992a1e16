"""The statistics of an experiment. Users are the unit, and every test holds however often it is looked at.

Intervals use Robbins' normal-mixture boundary (Howard, Ramdas, McAuliffe and Sekhon, 2021). The split is checked by a
Dirichlet-multinomial Bayes factor (Lindon and Malek, 2022).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from polyrec.core.schema.analytics import FigureEstimate, SplitCheck, Verdict
from polyrec.service.analytics.moments import Sums

ERROR_RATE = 0.05
SKEW_ERROR_RATE = 0.001
MIN_USERS = 100  # per variant; below this, means are too far from normal

_MIXTURE_USERS = 1200  # makes intervals tightest at about 10,000 users
_SPLIT_PRIOR_USERS = 100


class Lift(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(sums: Sums, is_share: bool) -> FigureEstimate:
    """A mean with its interval, which leans away from the limits of what the figure can be."""
    if sums.users < MIN_USERS or not sums.variance:
        return FigureEstimate(value=sums.mean if sums.users else None)
    mean, margin = sums.mean, _boundary(sums.users, ERROR_RATE) * math.sqrt(sums.variance / sums.users)
    if is_share:  # Wilson's, which stays between 0 and 1
        pull = margin**2 / (mean * (1 - mean))
        reach = math.sqrt(margin**2 + pull**2 / 4)
        low, high = ((mean + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return FigureEstimate(value=mean, low=max(low, 0), high=min(high, 1))
    if margin >= mean:
        return FigureEstimate(value=mean)
    # A sample that lacks the few very large orders has too low a mean, and too little variance to show it. So the upper
    # bound allows for as much variance again as was seen, and for a spread that grows with the mean.
    return FigureEstimate(value=mean, low=mean - margin, high=mean * math.exp(math.sqrt(2) * margin / mean))


def compare(control: Sums, variant: Sums, comparisons: int) -> tuple[Lift, Verdict]:
    """The error rate is shared among the `comparisons` that an experiment makes with its control."""
    lift = variant.mean / control.mean - 1 if variant.users and control.total > 0 else None
    if min(control.users, variant.users) < MIN_USERS:
        return Lift(lift), "too_early"

    # A small variant that has had no luck yet shows too little variance of its own; both together show more.
    both = Sums.of_all([control, variant])
    own = [control.variance / control.users, variant.variance / variant.users]
    pooled = [both.variance / control.users, both.variance / variant.users]
    margins = [_boundary(both.users, ERROR_RATE / comparisons) ** 2 * part for part in max(own, pooled, key=sum)]
    result = Lift(lift, *_lift_bounds(control.mean, variant.mean, *margins))
    if (variant.mean - control.mean) ** 2 <= sum(margins):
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
    if scale <= 0 or control < 0:
        return None, None
    reach = math.sqrt(variant**2 * control_margin + scale * variant_margin)
    return max((control * variant - reach) / scale, 0) - 1, (control * variant + reach) / scale - 1
