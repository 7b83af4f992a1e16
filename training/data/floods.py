"""Drops what crawlers, monitors and stuck pages add to a log, so that no one id can shape a model."""

import numpy as np

from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.live.counting import VISIT_SECONDS
from polyrec.training.data.events import Histories

_MOST_IN_A_VISIT, _MOST_IN_ALL = 4, 30  # events of one person with one product
_ACTIVE_QUANTILE, _TIMES_AS_ACTIVE, _FEWEST_ALLOWED = 0.99, 3, 50


def without_floods(events: Histories) -> Histories:
    """A person keeps their latest events, up to a few times as many as the most active people have."""
    if not events.user_count:
        return events
    most = max(_FEWEST_ALLOWED, _TIMES_AS_ACTIVE * int(np.quantile(events.lengths, _ACTIVE_QUANTILE, method="lower")))
    kept = events.counted.copy()  # which is right for the events without a user
    _keep(kept, events.starts, events.products, events.times, most)
    return events.only(kept)


@kernel
def _keep(kept: np.ndarray, starts: np.ndarray, products: np.ndarray, times: np.ndarray, most: int) -> None:
    latest = np.full(products.max() + 1, len(products))
    in_visit, in_all = np.zeros(len(latest), np.int32), np.zeros(len(latest), np.int32)
    for user in range(len(starts) - 1):
        count = 0
        for at in range(starts[user + 1] - 1, starts[user] - 1, -1):
            product = products[at]
            if not starts[user] <= latest[product] < starts[user + 1]:
                in_visit[product] = in_all[product] = 0
            elif times[latest[product]] - times[at] > VISIT_SECONDS:
                in_visit[product] = 0
            kept[at] = in_visit[product] < _MOST_IN_A_VISIT and in_all[product] < _MOST_IN_ALL and count < most
            latest[product], count = at, count + kept[at]
            in_visit[product] += kept[at]
            in_all[product] += kept[at]
