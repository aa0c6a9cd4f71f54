"""Lengths in the array style."""

from kernelzoo.applications._shared.blocks import row_blocks
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, points: Array, norms: Array) -> Launch:
    xp = device.xp
    ones = xp.ones_like(points[0])
    blocks = row_blocks(device, points, 2 * points.shape[1])

    def launch() -> None:
        for rows in blocks:  # BLAS adds up short rows much faster than `sum` or `einsum` does
            xp.sqrt(xp.square(points[rows]) @ ones, out=norms[rows])

    return launch
