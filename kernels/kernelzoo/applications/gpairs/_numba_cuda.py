"""Pair counts for `@cuda.jit`: the threads take tiles of one point by a run of points in turn."""

from numba import cuda

from kernelzoo._geometry import ceil_div
from kernelzoo.applications._shared.cuda_launch import launcher, square_between
from kernelzoo.device import Array, Device, Launch

_MOST_THREADS = 2**18
_RADII = 20  # of one pass, whose sums stay in registers
_RUN = 256


def bind(
    device: Device,
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    counts: Array,
) -> Launch:
    threads = min(len(first) * ceil_div(len(second), _RUN), _MOST_THREADS)
    partials = device.empty((counts.size, threads), counts.dtype)
    count = launcher(_count, threads, first, first_weights, second, second_weights, squared_radii, partials)

    def launch() -> None:
        partials.fill(0)
        count()
        partials.sum(axis=1, out=counts)

    return launch


@cuda.jit(cache=True)
def _count(
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    partials: Array,
) -> None:
    thread, (radii, threads) = cuda.grid(1), partials.shape
    if thread >= threads:
        return
    within = cuda.local.array(_RADII, partials.dtype)
    for tile in range(thread, len(first) * ((len(second) + _RUN - 1) // _RUN), threads):
        run, i = divmod(tile, len(first))
        for lowest in range(0, radii, _RADII):
            for b in range(_RADII):
                within[b] = 0
            for j in range(run * _RUN, min((run + 1) * _RUN, len(second))):
                square, weight = square_between(first, i, second, j), second_weights[j]
                for b in range(_RADII):
                    if square <= squared_radii[min(lowest + b, radii - 1)]:
                        within[b] += weight
            for b in range(_RADII):
                if lowest + b < radii:
                    partials[lowest + b, thread] += first_weights[i] * within[b]
