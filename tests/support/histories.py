"""Events and live states small enough to check by hand."""

from types import SimpleNamespace

import numpy as np

from polyrec.pipeline.live.counting import LiveEvents
from polyrec.pipeline.live.state import LiveState
from polyrec.training.data.events import Histories
from polyrec.training.data.pace import DAY

TYPES, WEIGHTS = ["", "view", "purchase"], {"view": 1.0, "purchase": 4.0}
PRODUCTS = 200
PRODUCT_KEYS = np.random.default_rng(0).integers(2**63, size=10_000).astype(np.uint64)


def events_of(histories, userless=()):
    """A history is a list of (product, time, type)."""
    products, times, names = zip(*(event for history in (*histories, userless) for event in history), strict=True)
    products, types = np.array(products, np.int32), np.array([TYPES.index(name) for name in names])
    starts, weights = np.cumsum([0, *map(len, histories)]), np.array([1, 1, 4], np.float32)[types]
    order, times = np.arange(len(products)), np.array(times, np.uint32)
    return Histories(starts, products, products, times, types, weights, 0 * order, order, np.array(TYPES))


def random_histories(drifting=False, length=20):
    rng = np.random.default_rng(0)
    days = np.sort(rng.integers(1, 100, (8000 // length, length)))
    products = days * 2 + rng.integers(2, size=days.shape) if drifting else rng.integers(PRODUCTS, size=days.shape)
    return [[(p, d * DAY, "view") for p, d in zip(*user, strict=True)] for user in zip(products, days, strict=True)]


def live_state(half_life=64, products=PRODUCTS):
    return LiveState(SimpleNamespace(half_life=half_life, seconds_per_event=1.0, cutoff=1000), products, 4)


def count(state, events, time=1000, context=0):
    """Events are pairs of person and product."""
    people, products = np.array(events).reshape(-1, 2).T
    times, contexts = np.full(len(people), time, np.uint32), np.full((len(people), 1), context)
    state.count(LiveEvents(people.astype(np.uint64), products.astype(np.int32), times, contexts), PRODUCT_KEYS)
    return state
