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
_RANKED_BY_COUNTING = 512  # up to this many values, comparing all pairs in vectors is quicker than sorting


@intrinsic
def _prefetch(_: Any, address: Any) -> tuple[Any, Any]:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading_data = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [builder.inttoptr(arguments[0], cgutils.voidptr_t), *for_reading_data])

    return types.void(types.int64), emit


@lean
def prefetch_run(array: np.ndarray, start: int, end: int) -> None:
    """Starts loading these rows. In a large catalogue each is a cache miss, and this way the misses overlap."""
    base, size = np.int64(array.ctypes.data), array.strides[0]
    for offset in range(start * size, end * size, _CACHE_LINE):
        _prefetch(base + offset)


@lean
def prefetch(array: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        prefetch_run(array, np.int64(row), np.int64(row + 1))


@kernel
def inner(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> np.float32:
    total = np.float32(0)
    for column in range(WIDTH):
        total += left[left_row, column] * right[right_row, column]
    return total


@kernel
def best_first(values: np.ndarray) -> np.ndarray:
    """The places of float32 values in descending order; equal ones keep theirs."""
    if len(values) > _RANKED_BY_COUNTING:
        return np.argsort(-values.astype(np.float64), kind="mergesort")
    order, size = np.zeros(len(values), np.int64), np.uint64(len(values))
    for at in range(size):
        value, ahead = values[at], np.int32(0)
        for other in range(at):
            ahead = np.int32(ahead + (values[other] >= value))
        for other in range(at, size):
            ahead = np.int32(ahead + (values[other] > value))
        order[ahead] = at
    return order


@lean
def kth_largest(values: np.ndarray, k: int) -> np.float32:
    """Counting from 1. It reorders `values`."""
    low, high = 0, len(values)
    while high - low > 1:
        pivot = values[(low + high) // 2]
        larger = _to_front(values, low, high, pivot, np.bool_(False))
        if k <= larger:
            high = larger
            continue
        low = _to_front(values, larger, high, pivot, np.bool_(True))
        if k <= low:
            return pivot
    return values[low]


@lean
def _to_front(values: np.ndarray, start: int, end: int, pivot: float, with_equal: bool) -> np.int64:
    """Where the values above the pivot end. No branch depends on them, since it would be mistaken half the time."""
    front = np.uint64(start)
    for at in range(front, np.uint64(end)):
        value = values[at]
        values[at], values[front] = values[front], value
        front += np.uint64(not value < pivot if with_equal else value > pivot)
    return np.int64(front)
