"""Distances in the array style."""

from kernelzoo.applications._shared.blocks import Expansion, places_of, row_blocks, squares_of_pairs
from kernelzoo.device import Array, Device, Launch

# The root magnifies the expansion's error in squares below this share of the extent.
_CLOSE = 1 / 256


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    xp, blocks = device.xp, row_blocks(device, first, len(second))

    def launch() -> None:
        expansion = Expansion(xp, first, second)
        for rows in blocks:
            squares = xp.matmul(expansion.left[rows], expansion.right, out=distances[rows])
            i, j = places_of(xp, squares < _CLOSE * expansion.extent)
            squares[i, j] = squares_of_pairs(first[rows], i, second, j)
            xp.sqrt(squares, out=squares)

    return launch
