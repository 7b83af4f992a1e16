"""What an encoder reads of each event besides its product. Training and serving both call this."""

import math

import numpy as np

from polyrec.core.schema.values import LAST_SECOND
from polyrec.pipeline.kernel import kernel

SIGNALS = 2


@kernel
def event_signals(starts: np.ndarray, times: np.ndarray, weights: np.ndarray, at: np.ndarray) -> np.ndarray:
    """For the events `at`, of histories that begin at `starts`: the log of the pause before it, and of its weight."""
    signals = np.zeros((len(at), SIGNALS), np.float32)
    for place in range(len(at)):
        event = at[place]
        if event > starts[place] and 0 < times[event - 1] < times[event] < LAST_SECOND:
            signals[place, 0] = math.log(np.float32(1 + times[event] - times[event - 1])) / 10
        if weights[event] != 1:
            signals[place, 1] = math.log(weights[event])
    return signals
