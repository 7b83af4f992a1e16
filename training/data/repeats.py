"""Works out whether users come back to items, and so which events are worth predicting."""

import math

import numpy as np

from polyrec.core.bundle import EventType
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.live.counting import VISIT_SECONDS
from polyrec.training.data.events import Histories

# View, cart and purchase within one visit are one occasion, and no return.
VISIT_STEPS = 3  # a visit's longest pause, for events without times
REPEAT_SHARE = 0.05  # of a type's occasions before a later visit, the share that must be followed by a return
_LEAST_EVIDENCE = 30
_ACTIVE_QUANTILE = 0.9


@kernel
def _occasions(
    starts: np.ndarray, products: np.ndarray, times: np.ndarray, product_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each event: the first of its occasion, and the first of the user's previous one with the product, or -1."""
    opener, earlier = np.arange(starts[-1]), np.full(starts[-1], -1)
    latest = np.full(product_count, -1)
    for user in range(len(starts) - 1):
        for at in range(starts[user], starts[user + 1]):
            before, latest[products[at]] = latest[products[at]], at
            if before >= starts[user]:
                if (times[at] - times[before] <= VISIT_SECONDS) if times[before] else (at - before <= VISIT_STEPS):
                    opener[at] = opener[before]
                else:
                    earlier[at] = opener[before]
    return opener, earlier


@kernel
def _gains(opener: np.ndarray, earlier: np.ndarray, weights: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    gains, closed = np.zeros(len(opener), np.float32), np.zeros(len(opener), np.bool_)
    for at in range(len(opener)):
        if opener[at] == at and earlier[at] >= 0 and closed[earlier[at]]:
            closed[at], gains[at] = True, -1
        closed[opener[at]] |= not repeats[at]
        if gains[opener[at]] >= 0:
            gains[opener[at]] = max(gains[opener[at]], math.sqrt(weights[at]))
    return np.maximum(gains, np.float32(0))


def _has_later_visit(events: Histories) -> np.ndarray:
    """For each owned event. Those who never came again say nothing of what people want when they do."""
    at, last = np.arange(len(events.users)), events.starts[events.users + 1] - 1
    return np.where(events.times[at], events.times[last] - events.times[at] > VISIT_SECONDS, last - at > VISIT_STEPS)


class Repeats:
    def __init__(self, events: Histories, product_count: int) -> None:
        self._events = events
        self._opener, self._earlier = _occasions(events.starts, events.products, events.times, product_count)
        returned = np.zeros(len(self._opener), np.bool_)
        returned[self._earlier[self._earlier >= 0]] = True
        self._returned = returned[self._opener]
        self.is_return = self._earlier >= 0

    def event_types(self, weights: dict[str, float]) -> dict[str, EventType]:
        """A type with too few events to tell follows the shop as a whole."""
        names, types = self._events.type_names.tolist(), self._events.types[: len(self._returned)]
        # A person has no more say than a fairly active one, so that one crawler or monitor cannot decide it.
        lengths = self._events.lengths
        say = np.minimum(1, np.quantile(lengths, _ACTIVE_QUANTILE) / lengths.clip(min=1)) if len(types) else lengths
        say = say[self._events.users]
        could_return = self._returned | _has_later_visit(self._events)
        counts, chances, returns = (
            np.bincount(types, say * of, len(names)) for of in (1, could_return, self._returned)
        )
        overall, own = returns.sum() / max(chances.sum(), _LEAST_EVIDENCE), returns / chances.clip(_LEAST_EVIDENCE)
        shares = {name: own[at] for at, name in enumerate(names) if counts[at] >= _LEAST_EVIDENCE}
        return {
            name: EventType(weight=weights.get(name, 1.0), repeats=bool(shares.get(name, overall) >= REPEAT_SHARE))
            for name in (*names, *weights)
        }

    def gains(self, event_types: dict[str, EventType]) -> np.ndarray:
        """What each event is worth as a target: by the strongest event of the occasion that it opens.

        It is 0 if the event opens none, or if a list would have hidden the item as seen.
        """
        unknown = event_types[""]
        repeats = np.array([event_types.get(name, unknown).repeats for name in self._events.type_names.tolist()])
        return _gains(self._opener, self._earlier, self._events.weights, repeats[self._events.types])
