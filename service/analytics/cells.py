"""The figures of some lists, in a form that adds up: counters, a histogram of latency and a sample of the items."""

import numpy as np

# Stored cells have this layout. Counts are floats for the revenue's sake, and exact up to 2**53.
COUNTERS = (
    *("requests", "history", "cold_start", "popular", "degraded", "clicked_lists", "clicks", "purchases"),
    *("revenue", "items_shown", "new_items_shown", "new_item_clicks", "new_item_purchases"),
)
LATENCY_BINS = 256
WIDTH = len(COUNTERS) + LATENCY_BINS
NO_ITEMS = np.empty(0, np.uint32)

_FASTEST_SECONDS = 20e-6
_BIN_RATIO = 1.06  # the middle of a bin is within 3% of all its values; the last ends at a minute
_MAX_WAITING_KEYS = 1 << 16


class Cell:
    """The sample holds the smallest item keys. Keys are hashes, so how small they are tells how many there are."""

    def __init__(self, sample_size: int) -> None:
        self.counts = np.zeros(WIDTH)
        self._sample_size = sample_size
        self._sample = NO_ITEMS
        self._waiting: list[np.ndarray] = []
        self._waiting_keys = 0

    def add(self, counts: np.ndarray, items: np.ndarray) -> None:
        self.counts += counts
        self._waiting.append(items)
        self._waiting_keys += len(items)
        if self._waiting_keys > _MAX_WAITING_KEYS:
            self.sample()

    def add_stored(self, counts: bytes, items: bytes) -> None:
        sample = np.frombuffer(items, np.uint32)
        if not len(self._sample):  # it is in order already, and often the only one
            self._sample, sample = sample, NO_ITEMS
        self.add(np.frombuffer(counts), sample)

    def sample(self) -> np.ndarray:
        if self._waiting_keys:
            # np.concatenate would let go of the interpreter for each part, and wait for it behind requests each time.
            keys = np.frombuffer(b"".join(part.data for part in (self._sample, *self._waiting)), np.uint32)
            if len(self._sample) == self._sample_size:
                keys = keys[keys <= self._sample[-1]]
            keys = np.sort(keys)
            self._sample = keys[np.append(True, keys[1:] != keys[:-1])][: self._sample_size].copy()
        self._waiting, self._waiting_keys = [], 0
        return self._sample

    def distinct_items(self) -> int:
        sample = self.sample()
        if len(sample) < self._sample_size:
            return len(sample)
        return max(len(sample), round((len(sample) - 1) * 2**32 / int(sample[-1])))


def counts_of(latency_bins: np.ndarray | None = None, /, **counters: float) -> np.ndarray:
    counts = np.zeros(WIDTH)
    counts[: len(COUNTERS)] = [counters.get(name, 0) for name in COUNTERS]
    if latency_bins is not None:
        counts[len(COUNTERS) :] = np.bincount(latency_bins, minlength=LATENCY_BINS)
    return counts


def latency_bins_of(seconds: np.ndarray) -> np.ndarray:
    steps = np.log(np.maximum(seconds / _FASTEST_SECONDS, 1)) / np.log(_BIN_RATIO)
    return np.minimum(steps, LATENCY_BINS - 1).astype(np.intp)


def latency_percentiles_ms(counts: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """From rows of counts to rows with one latency per share."""
    below = counts[:, len(COUNTERS) :].cumsum(axis=1)
    bins = np.column_stack([(below >= share * below[:, -1:]).argmax(axis=1) for share in shares])
    return (1000 * _FASTEST_SECONDS * _BIN_RATIO ** (bins + 0.5)).round(3)
