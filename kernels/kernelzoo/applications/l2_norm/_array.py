"""Lengths in the array style."""

from functools import partial
from typing import Any

import numpy as np

from kernelzoo.applications._shared.blocks import careful_lengths, row_blocks
from kernelzoo.applications._shared.ranges import INFINITY, SMALL, SMALLEST_SUM
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, points: Array, norms: Array) -> Launch:
    blocks = [(points[rows], norms[rows]) for rows in row_blocks(device, points, 2 * points.shape[1])]
    if device.kind != "cpu":  # looking at the sums would mean waiting for them
        return partial(_without_squares, device.xp, blocks)
    ones, least = np.ones_like(points[0]), SMALL**2

    @np.errstate(over="ignore")
    def launch() -> None:
        for block, lengths in blocks:  # BLAS adds up short rows much faster than `sum` or `einsum` does
            sums = np.square(block) @ ones
            np.sqrt(sums, out=lengths)
            if not least < sums[sums.argmax()] < INFINITY:
                (unsound,) = np.nonzero((sums < SMALLEST_SUM) | (sums == INFINITY))
                lengths[unsound] = careful_lengths(np, block[unsound])

    return launch


def _without_squares(xp: Any, blocks: list[tuple[Array, Array]]) -> None:
    for block, lengths in blocks:
        lengths[...] = careful_lengths(xp, block)
