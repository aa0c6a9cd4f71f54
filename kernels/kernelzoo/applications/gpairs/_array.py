"""Pair counts in the array style."""

from kernelzoo.applications._shared.blocks import row_blocks, squares_between
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device,
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    counts: Array,
) -> Launch:
    xp, blocks = device.xp, row_blocks(device, first, 2 * len(second))

    def launch() -> None:
        columns = xp.ascontiguousarray(second.T)
        part, total, dropped = (xp.zeros_like(counts) for _ in range(3))
        for rows in blocks:
            squares = squares_between(first[rows].T[:, :, None], columns)
            for b, limit in enumerate(squared_radii):  # faster than `searchsorted` and `bincount`
                part[b] = first_weights[rows] @ ((squares <= limit).astype(first.dtype) @ second_weights)
            term = part + dropped  # Kahan's summation
            total, dropped = total + term, term - (total + term - total)
        counts[...] = total

    return launch
