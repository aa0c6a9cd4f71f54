"""Distances in the array style, a block of rows at a time, so that no table of all pairs exists."""

import math
from typing import Any

import numpy as np

from kernelzoo.device import Array, Device

# NumPy is fastest where a block stays in the cache. A device is fastest with few launches.
_HOST_BLOCK_BYTES = 2**21
_DEVICE_BLOCK_BYTES = 2**25


def row_blocks(device: Device, points: Array, width: int) -> list[slice]:
    """Blocks of points that each have room for `width` values a point."""
    block_bytes = _HOST_BLOCK_BYTES if device.kind == "cpu" else _DEVICE_BLOCK_BYTES
    rows = max(1, block_bytes // (width * points.dtype.itemsize))
    return [slice(start, start + rows) for start in range(0, points.shape[0], rows)]


def squares_between(first: Array, second: Array) -> Array:
    """Squared distances from differences. The first axis holds the coordinates, and the others broadcast."""
    total = None
    for left, right in zip(first, second, strict=True):
        part = left - right
        part *= part
        if total is None:
            total = part
        else:
            total += part
    return total


def squares_of_pairs(first: Array, i: Array, second: Array, j: Array) -> Array:
    """Between the points `first[i]` and `second[j]`, which are gathered one axis at a time."""
    return squares_between((column[i] for column in first.T), (column[j] for column in second.T))


def careful_lengths(xp: Any, points: Array) -> Array:
    """The length of each row, with no square to overflow or underflow. Halving keeps the error small."""
    while (half := points.shape[1] // 2) > 0:
        joined = xp.hypot(points[:, :half], points[:, half : 2 * half])
        if points.shape[1] % 2:
            xp.hypot(joined[:, 0], points[:, -1], out=joined[:, 0])
        if half == 1:
            return joined[:, 0]
        points = joined
    return abs(points[:, 0])


class Expansion:
    """Squared distances as one matrix product: |x|^2 + |y|^2 - 2 x.y.

    That is quick, but its error goes with the extent of the points and not with the distance. So a caller
    takes whatever lies within `error` of a decision from `squares_between`. Where the product may not be
    finite, `error` is NaN, and nothing is certain.
    """

    def __init__(self, xp: Any, rows: Array, columns: Array) -> None:
        centre = columns.mean(axis=0)
        x, y = rows - centre, columns - centre
        x_squares, y_squares = (xp.einsum("ij,ij->i", each, each)[:, None] for each in (x, y))
        self.left = xp.concatenate([x, x_squares, xp.ones_like(x_squares)], axis=1)
        self.right = xp.ascontiguousarray(
            xp.concatenate([-2 * y, xp.ones_like(y_squares), y_squares], axis=1).T
        )
        self.extent = float(x_squares.max() + y_squares.max())
        info = np.finfo(rows.dtype)
        self.error = 2 * (rows.shape[1] + 4) * float(info.eps) * self.extent
        if not self.extent < float(info.max) / 4:
            self.error = math.nan


def places_of(xp: Any, mask: Array) -> tuple[Array, Array]:
    """The rows and columns of a sparse mask. NumPy's `nonzero` is quick in one dimension only."""
    flat = xp.flatnonzero(mask)
    return flat // mask.shape[1], flat % mask.shape[1]
