"""How the pipeline's loops are compiled."""

import numpy as np
from numba import njit

from polyrec.core.bundle import WIDTH

# Reordered sums vectorise. Infinities keep their meaning, which full fastmath would not promise.
kernel = njit(cache=True, fastmath={"reassoc", "contract", "arcp", "afn", "nsz"}, error_model="numpy")


@kernel
def inner(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> np.float32:
    total = np.float32(0)
    for column in range(WIDTH):
        total += left[left_row, column] * right[right_row, column]
    return total


@kernel
def best_first(values: np.ndarray) -> np.ndarray:
    """The places of float32 values in descending order; equal ones keep theirs."""
    return np.argsort(-values.astype(np.float64), kind="mergesort")
