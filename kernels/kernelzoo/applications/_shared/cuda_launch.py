"""What the `@cuda.jit` kernels share."""

from functools import partial
from typing import Any

from numba import cuda

from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Launch

_BLOCK_THREADS = 128
# A Python function of one element becomes part of the kernel that calls it.
device_function = cuda.jit(device=True, inline="always")


def launcher(kernel: Any, threads: int, *arguments: Any) -> Launch:
    """At least so many threads."""
    # Given CuPy's arrays, Numba would wrap them, and wait for their stream, on every launch.
    wrapped = [
        cuda.as_cuda_array(each, sync=False) if getattr(each, "ndim", 0) else each for each in arguments
    ]
    return partial(kernel[ceil_div(threads, _BLOCK_THREADS), _BLOCK_THREADS], *wrapped)


@device_function
def square_between(first: Array, i: int, second: Array, j: int) -> Any:
    difference = first[i, 0] - second[j, 0]
    total = difference * difference
    for axis in range(1, first.shape[1]):
        difference = first[i, axis] - second[j, axis]
        total += difference * difference
    return total
