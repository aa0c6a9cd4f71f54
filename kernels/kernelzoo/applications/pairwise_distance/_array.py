"""Distances in the array style."""

import numpy as np

from kernelzoo.applications._shared.blocks import (
    Expansion,
    careful_lengths,
    places_of,
    row_blocks,
    squares_of_pairs,
)
from kernelzoo.applications._shared.ranges import LARGE, SMALL
from kernelzoo.device import Array, Device, Launch

# The root magnifies the expansion's error in squares below this share of the extent.
_CLOSE = 1 / 256


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    xp, blocks = device.xp, row_blocks(device, first, len(second))

    def from_differences() -> None:
        for rows in row_blocks(device, first, second.size):
            differences = (first[rows, None] - second).reshape(-1, first.shape[1])
            distances[rows] = careful_lengths(xp, differences).reshape(-1, len(second))

    @np.errstate(over="ignore", invalid="ignore")
    def launch() -> None:
        expansion = Expansion(xp, first, second)
        if not float(SMALL) ** 2 < expansion.extent < float(LARGE) ** 2:
            from_differences()
            return
        for rows in blocks:
            squares = xp.matmul(expansion.left[rows], expansion.right, out=distances[rows])
            i, j = places_of(xp, squares < _CLOSE * expansion.extent)
            squares[i, j] = squares_of_pairs(first[rows], i, second, j)
            xp.sqrt(squares, out=squares)

    return launch
