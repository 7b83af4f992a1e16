"""How the pipeline's loops are compiled, and the primitives that they share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.kernel_cache import enable_cache

# Reordered sums vectorise. Infinities keep their meaning, which full fastmath would not promise.
_OPTIONS = {
    "cache": enable_cache(),
    "fastmath": {"reassoc", "contract", "arcp", "afn", "nsz"},
    "error_model": "numpy",
    "nogil": True,
}
kernel = njit(**_OPTIONS)
inlined = njit(**_OPTIONS, inline="always")
# Without reference counting, for kernels that neither allocate nor return an array, and call none that does. In a loop
# with branches, Numba otherwise counts every array in reach, atomically, on each turn.
lean = njit(**_OPTIONS, _nrt=False)


_CACHE_LINE = 64


@intrinsic
def _prefetch(_: Any, address: Any) -> tuple[Any, Any]:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading_data = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [builder.inttoptr(arguments[0], cgutils.voidptr_t), *for_reading_data])

    return types.void(types.int64), emit


@kernel
def prefetch(array: np.ndarray, rows: np.ndarray) -> None:
    """Starts loading these rows. In a large catalogue each is a cache miss, and this way the misses overlap."""
    base, size = np.int64(array.ctypes.data), array.strides[0]
    for row in rows:
        for offset in range(0, size, _CACHE_LINE):
            _prefetch(base + row * size + offset)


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


@kernel
def kth_largest(values: np.ndarray, k: int) -> np.float32:
    """Counting from 1. It reorders `values`."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[(low + high) // 2], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if k - 1 <= right:
            high = right
        elif k - 1 >= left:
            low = left
        else:
            break
    return values[k - 1]
