"""Pair counts for Numba: the distances from a panel to a run of points, then four radii at a time."""

import numpy as np
from numba import njit, prange

from kernelzoo._simd import (
    element,
    helper,
    lanes,
    load,
    load_part,
    repeat,
    share_of,
    store,
    sum_lanes,
    where,
    zeros,
)
from kernelzoo.applications._shared.panels import (
    REGISTERS,
    empty_panels,
    pack,
    squares_to_four,
    width_of,
)
from kernelzoo.device import Array, Device, Launch

_RUN = 128  # points, whose distances stay in the first-level cache


def bind(
    device: Device,
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    counts: Array,
) -> Launch:
    threads = device.compute_units
    panels = empty_panels(device, first, threads)
    squares = device.empty((threads, _RUN, width_of(first)), first.dtype)
    # For each thread and radius, a sum and what rounding has dropped from it. Threads share no cache line.
    sums = np.empty((threads, counts.size + 16, 2))

    def launch() -> None:
        sums.fill(0)
        _count(first, first_weights, second, second_weights, squared_radii, panels, squares, sums)
        counts[:] = sums[:, : counts.size].sum(axis=(0, 2))

    return launch


@njit(parallel=True, cache=True)
def _count(
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    panels: Array,
    squares: Array,
    sums: Array,
) -> None:
    width, threads = lanes(first, REGISTERS), len(panels)
    for thread in prange(threads):
        begin, end = share_of((len(first) + width - 1) // width, thread, threads)
        for top in range(begin * width, end * width, width):
            pack(first, top, panels, thread)
            own_weights = load_part(first_weights, top, len(first) - top, REGISTERS)
            for start in range(0, len(second), _RUN):
                stop = min(start + _RUN, len(second))
                for j in range(start, stop, 4):
                    four = squares_to_four(panels, thread, second, j, stop)
                    for each in range(4):
                        store(squares, (thread * _RUN + j - start + each) * width, four[each])
                _add_run(
                    squares[thread], own_weights, second_weights[start:stop], squared_radii, sums[thread]
                )


@helper
def _add_run(squares: Array, own_weights: Array, weights: Array, squared_radii: Array, sums: Array) -> None:
    width, last = lanes(squares, REGISTERS), squared_radii.size - 1
    for b in range(0, squared_radii.size, 4):
        limits = (
            squared_radii[b],
            squared_radii[min(b + 1, last)],
            squared_radii[min(b + 2, last)],
            squared_radii[min(b + 3, last)],
        )
        first = second = third = fourth = zeros(squares, REGISTERS)
        for j in range(weights.size):
            square, weight = load(squares, j * width, REGISTERS), repeat(element(weights, j), first)
            first += where(square <= limits[0], weight, 0.0)
            second += where(square <= limits[1], weight, 0.0)
            third += where(square <= limits[2], weight, 0.0)
            fourth += where(square <= limits[3], weight, 0.0)
        for each, within in enumerate((first, second, third, fourth)):
            # Kahan's summation: there may be a billion runs.
            term = sum_lanes(within * own_weights) + sums[b + each, 1]
            total = sums[b + each, 0] + term
            sums[b + each, 1] = term - (total - sums[b + each, 0])
            sums[b + each, 0] = total
