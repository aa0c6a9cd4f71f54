"""Pair counts in the array style."""

from itertools import product

from kernelzoo.applications._shared.blocks import row_blocks, squares_between
from kernelzoo.device import Array, Device, Launch

_RUN = 1024  # points; BLAS may add them one after another, and lose digits on more


def bind(
    device: Device,
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    counts: Array,
) -> Launch:
    xp, blocks = device.xp, row_blocks(device, first, 2 * min(len(second), _RUN))
    runs = [slice(start, start + _RUN) for start in range(0, len(second), _RUN)]

    def launch() -> None:
        columns = xp.ascontiguousarray(second.T)
        part, total, dropped = (xp.zeros_like(counts) for _ in range(3))
        for rows, run in product(blocks, runs):
            squares = squares_between(first[rows].T[:, :, None], columns[:, run])
            for b, limit in enumerate(squared_radii):  # faster than `searchsorted` and `bincount`
                part[b] = first_weights[rows] @ ((squares <= limit).astype(first.dtype) @ second_weights[run])
            term = part + dropped  # Kahan's summation
            total, dropped = total + term, term - (total + term - total)
        counts[...] = total

    return launch
