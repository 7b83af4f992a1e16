"""For kernels that neither allocate nor return an array."""

from numba import njit

from polyrec.pipeline.kernel import _OPTIONS

# Without reference counting. In a loop with branches, Numba otherwise counts every array in reach, atomically, on each
# turn. What such a kernel calls is compiled the same way, and so must not allocate either.
lean = njit(**_OPTIONS, _nrt=False)
