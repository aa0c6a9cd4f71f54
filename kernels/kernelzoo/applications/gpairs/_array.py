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
        by_point = xp.empty_like(first, shape=(counts.size, len(first)))
        for rows in blocks:
            squares = squares_between(first[rows].T[:, :, None], columns)
            for b, limit in enumerate(squared_radii):  # faster than `searchsorted` and `bincount`
                by_point[b, rows] = (squares <= limit).astype(first.dtype) @ second_weights
        xp.sum(by_point * first_weights, axis=1, out=counts)

    return launch
