"""Products over the planes of rings, as stages. A slab is one group's planes in one ring."""

import numpy as np

from kernelzoo._block_product import block_product, multiply_blocks
from kernelzoo._callbacks import Bound, Frame, arguments_of, bind
from kernelzoo._geometry import ceil_div, round_up
from kernelzoo._simd import REGISTER_BYTES, address_of, element, lanes, load, store, transpose
from kernelzoo._tile import ROW, ROW_BYTES, tile_width
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._steps import Mixing, Outer
from kernelzoo.sphere._steps.numba.stages import Planes, corner, in_rings, in_scratch

# The longest sums that a tile makes in registers: over planes when it mixes, and over points otherwise.
# A narrow tile's planes then stay in the first-level cache. A wide one's come from the second in any case.
_MOST_PLANES = 576 if REGISTER_BYTES == 64 else 288
_MOST_POINTS = 384


def mixing_stage(
    mixing: Mixing, source: Planes, ahead: Array, planes_ahead: int, adds: bool = False
) -> Bound:
    """Tiles run down the planes, which a processor does not foresee, so they fetch what is read next.

    `ahead` has an address for each ring. So many planes from there on are fetched for each slab.
    """
    matrices, target, bias = mixing
    _, rows, columns = matrices.shape
    depth = ceil_div(columns, ceil_div(columns, _MOST_PLANES))
    return bind(
        _mix,
        block_product(target.dtype),
        (matrices.array.ravel(), matrices.shape, matrices.strides),
        np.empty(0, target.dtype) if bias is None else bias.ravel(),
        (source, in_rings(target), target.shape[1] // rows, depth, adds),
        (ahead, planes_ahead),
    )


def _mix(thread: int, ring: int, left: int, right: int, frame: Frame) -> None:
    product, matrices, bias, (source, target, slabs, most, adds), (ahead, planes_ahead) = arguments_of(frame)
    weights, (groups, rows, columns), (across, down, along) = matrices
    size, width = weights.itemsize, lanes(weights, ROW)
    for slab in range(slabs):
        group = slab % groups
        for column in range(left, right, width):
            count = min(width, right - column)
            in_source = corner(source, thread, ring, left) + slab * columns * source.pitch + column - left
            in_target = corner(target, thread, ring, column) + slab * rows * target.pitch
            later = ahead[ring] + (slab * target.pitch + column) * planes_ahead * size
            for front in range(0, columns, most):
                depth = min(most, columns - front)
                fetched = planes_ahead * ROW_BYTES * depth // columns
                multiply_blocks(
                    product,
                    (rows, count, depth),
                    (address_of(weights, group * across + front * along), down * size, along * size, 0),
                    (address_of(source.array, in_source + front * source.pitch), source.pitch * size, 0, 0),
                    (address_of(target.array, in_target), target.pitch * size, front + adds),
                    (later, fetched, 0, 0),
                )
                later += fetched
            for row in range(rows if len(bias) else 0):
                for at in range(0, count, lanes(weights, 1)):
                    place = in_target + row * target.pitch + at
                    store(
                        target.array, place, load(target.array, place, 1) + element(bias, group * rows + row)
                    )


def outer_stage(device: Device, outer: Outer, right: Planes, length: int) -> tuple[Bound, Launch, Launch]:
    """The stage, and the launches that go before and after it.

    Each thread sums a transposed copy of the total, so that only the left planes need transposing.
    """
    (left, total), size = outer, outer.left.itemsize
    groups, rows, columns = total.shape
    padded = round_up(rows, REGISTER_BYTES // size)
    copies = in_scratch(device, left, groups * columns, padded)
    panels = in_scratch(device, left, _MOST_POINTS, tile_width(left.dtype))
    sizes = (total.shape, left.shape[1] // rows, length)
    stage = bind(_add_outer, block_product(left.dtype), (in_rings(left), right, panels, copies), sizes)

    sums = copies.array.reshape(-1, copies.by_thread)[:, : groups * columns * padded]
    sums = sums.reshape(-1, groups, columns, padded)[..., :rows]
    view = np.lib.stride_tricks.as_strided(total.array, total.shape, [size * each for each in total.strides])

    def add_up() -> None:
        np.add(view, sums.sum(axis=0).swapaxes(1, 2), out=view)

    return stage, lambda: copies.array.fill(0), add_up


def _add_outer(thread: int, ring: int, first: int, end: int, frame: Frame) -> None:
    product, (left, right, panels, copies), ((groups, rows, columns), slabs, length) = arguments_of(frame)
    size, width, order = left.array.itemsize, lanes(left.array, ROW), lanes(left.array, 1)
    panel, end = thread * panels.by_thread, min(end, length)
    for slab in range(slabs):
        sums = thread * copies.by_thread + slab % groups * columns * copies.pitch
        for front in range(first, end, _MOST_POINTS):
            depth = min(_MOST_POINTS, end - front)
            in_left = corner(left, thread, ring, front) + slab * rows * left.pitch
            in_right = corner(right, thread, ring, first) + slab * columns * right.pitch + front - first
            later = ring * left.by_ring + ((slab + 1) * left.pitch + front) * rows  # the next slab
            for top in range(0, rows, width):
                count = min(width, rows - top)
                for row in range(0, count, order):
                    for point in range(0, depth, order):
                        square = (in_left + (top + row) * left.pitch + point, left.pitch)
                        transpose(
                            left.array,
                            square,
                            count - row,
                            panels.array,
                            (panel + point * width + row, width),
                        )
                multiply_blocks(
                    product,
                    (columns, min(width, copies.pitch - top), depth),
                    (address_of(right.array, in_right), right.pitch * size, size, 0),
                    (address_of(panels.array, panel), ROW_BYTES, 0, 0),
                    (address_of(copies.array, sums + top), copies.pitch * size, 1),
                    (address_of(left.array, later + top * depth), count * depth * size, 0, 0),
                )
