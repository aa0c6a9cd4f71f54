"""A convolution's filters."""

import numpy as np

from kernelzoo._callbacks import Bound, Frame, arguments_of, bind
from kernelzoo._simd import element, inlined, lanes, load, prefetch, store, zeros
from kernelzoo._tile import ROW
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._steps.numba import stages
from kernelzoo.sphere._steps.numba.mirrors import BLOCK, mirrored
from kernelzoo.sphere._steps.numba.stages import Planes, corner

_SAVED_BY_PAIRING = 0.4
_STORING_COST = 2  # in entries
_STRIP = ROW // 2  # registers for each filter of a block


def expanding_stage(pattern: Pattern, table: Values, source: Array, target: Planes) -> tuple[Bound, Array]:
    """The stage, and its cost in each ring: about the multiply-adds for an element of the target."""
    order, pair_ends, places = mirrored(pattern, table)
    in_pairs = pattern._replace(rings=pattern.rings[order], shifts=pattern.shifts[order])
    in_blocks = np.where(places >= 0, table[order][:, places], 0)
    costs = pattern.counts - (pair_ends - pattern.starts[:-1]) * _SAVED_BY_PAIRING + _STORING_COST
    filters = _filters(in_pairs, in_blocks, source)
    return bind(_expand, filters, source, target, table.shape[1], pair_ends, places), costs


def collect(device: Device, pattern: Pattern, table: Values, source: Array, target: Array) -> Launch:
    stage = bind(_collect, _filters(pattern, table, source), source, target)
    part = stages.widest_part(device, target, pattern.length)
    return stages.run(device, [stage], pattern.counts + _STORING_COST, pattern.length, part)


def _filters(pattern: Pattern, table: Values, source: Array) -> tuple[Array, Array, Array, int]:
    entries = np.stack([pattern.rings.astype(np.int64) * source[0].size, pattern.shifts], axis=1).ravel()
    return pattern.starts, entries, np.ascontiguousarray(table, source.dtype), pattern.length


@inlined
def _position(entries: Array, entry: int, column: int, length: int) -> int:
    """Of a column's neighbour, in the first plane."""
    turned = column + element(entries, 2 * entry + 1)
    return element(entries, 2 * entry) + (turned - length if turned >= length else turned)  # type: ignore[no-any-return]


def _expand(thread: int, ring: int, left: int, right: int, frame: Frame) -> None:
    (starts, entries, table, length), source, filtered, functions, pair_ends, places = arguments_of(frame)
    target, pitch, origin = filtered.array, filtered.pitch, corner(filtered, thread, ring, left) - left
    begin, middle_entry, stop = starts[ring], pair_ends[ring], starts[ring + 1]
    for plane in range(source.shape[1]):
        in_source = plane * source.shape[2]
        for block in range(0, len(places), BLOCK):
            for column in range(left, right, lanes(source, _STRIP)):
                at = origin + plane * functions * pitch + column
                for row in range(BLOCK):  # the next plane's rows, which may be far from the cache
                    prefetch(target, at + (functions + block + row) * pitch)
                    prefetch(target, at + (functions + block + row) * pitch + lanes(source, 1))
                zero = zeros(source, _STRIP)
                low = middle = high = (zero, zero, zero)
                for entry in range(begin, middle_entry, 2):
                    one = load(source, _position(entries, entry, column, length) + in_source, _STRIP)
                    other = load(source, _position(entries, entry + 1, column, length) + in_source, _STRIP)
                    row, both = entry * len(places) + block, one + other
                    low = _add_scaled(low, table, row, both)
                    middle = _add_scaled(middle, table, row + 3, both)
                    high = _add_scaled(high, table, row + 6, one - other)
                for entry in range(middle_entry, stop):
                    values = load(source, _position(entries, entry, column, length) + in_source, _STRIP)
                    row = entry * len(places) + block
                    low = _add_scaled(low, table, row, values)
                    middle = _add_scaled(middle, table, row + 3, values)
                    high = _add_scaled(high, table, row + 6, values)
                _store_three(target, at, pitch, low, places, block)
                _store_three(target, at, pitch, middle, places, block + 3)
                _store_three(target, at, pitch, high, places, block + 6)


@inlined
def _add_scaled(sums: Array, table: Array, at: int, values: Array) -> Array:
    return (
        sums[0] + element(table, at) * values,
        sums[1] + element(table, at + 1) * values,
        sums[2] + element(table, at + 2) * values,
    )


@inlined
def _store_three(target: Array, at: int, pitch: int, sums: Array, places: Array, first: int) -> None:
    one, two, three = element(places, first), element(places, first + 1), element(places, first + 2)
    if one >= 0:
        store(target, at + one * pitch, sums[0])
    if two >= 0:
        store(target, at + two * pitch, sums[1])
    if three >= 0:
        store(target, at + three * pitch, sums[2])


def _collect(thread: int, ring: int, left: int, right: int, frame: Frame) -> None:
    (starts, entries, table, length), source, target = arguments_of(frame)
    (_, planes, pitch), functions = target.shape, table.shape[1]
    for plane in range(planes):
        for column in range(left, right, lanes(source, 1)):
            at = (ring * planes + plane) * pitch + column
            total = load(target, at, 1)
            for entry in range(starts[ring], starts[ring + 1]):
                neighbour = _position(entries, entry, column, length) + plane * functions * pitch
                part = zeros(source, 1)  # apart from the total, so that entries overlap in the processor
                for function in range(functions):
                    factor = element(table, entry * functions + function)
                    part += factor * load(source, neighbour + function * pitch, 1)
                total += part
            store(target, at, total)
