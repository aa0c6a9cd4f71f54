"""Distances for Numba. A panel holds as many points as a vector has lanes: one vector for each axis."""

from typing import Any

from kernelzoo._geometry import ceil_div
from kernelzoo._simd import REGISTER_BYTES, element, helper, inlined, lanes, load, zeros
from kernelzoo.device import Array, Device

REGISTERS = 2


def width_of(points: Array) -> int:
    return int(REGISTERS * REGISTER_BYTES // points.itemsize)


def empty_panels(device: Device, points: Array, count: int | None = None) -> Array:
    """So many panels, or enough for all the points."""
    width = width_of(points)
    return device.empty((count or ceil_div(len(points), width), points.shape[1], width), points.dtype)


@helper
def pack(points: Array, first: int, panels: Array, panel: int) -> None:
    """Lanes past the last point repeat it."""
    for lane in range(lanes(points, REGISTERS)):
        row = min(first + lane, len(points) - 1)
        for axis in range(points.shape[1]):
            panels[panel, axis, lane] = points[row, axis]


@inlined
def squares_to_four(panels: Array, panel: int, points: Array, first: int, end: int) -> Any:
    """The squared distances from a panel to each of four points. Those from `end` on repeat the last."""
    axes, width, last = points.shape[1], lanes(points, REGISTERS), end - 1
    a = b = c = d = zeros(points, REGISTERS)
    for axis in range(axes):
        coordinates = load(panels, (panel * axes + axis) * width, REGISTERS)
        a = _plus_square(a, coordinates - element(points, first * axes + axis))
        b = _plus_square(b, coordinates - element(points, min(first + 1, last) * axes + axis))
        c = _plus_square(c, coordinates - element(points, min(first + 2, last) * axes + axis))
        d = _plus_square(d, coordinates - element(points, min(first + 3, last) * axes + axis))
    return a, b, c, d


@inlined
def _plus_square(total: Any, difference: Any) -> Any:
    return total + difference * difference
