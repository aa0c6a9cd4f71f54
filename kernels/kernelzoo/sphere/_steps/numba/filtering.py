"""A convolution's filters. A task is a tile's columns in one ring."""

import numpy as np

from kernelzoo._simd import element, inlined, lanes, load, prefetch, store, zeros
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._shares import share_out
from kernelzoo.sphere._steps.numba.mirrors import BLOCK, mirrored
from kernelzoo.sphere._steps.numba.threads import Frame, Work, arguments_of, in_parallel
from kernelzoo.sphere._steps.numba.tiles import TILE, tile_width

_SAVED_BY_PAIRING = 0.4
_STRIP = TILE // 2  # registers for each filter of a block


def expand(device: Device, pattern: Pattern, table: Values, source: Array, target: Array) -> Launch:
    order, pair_ends, functions = mirrored(pattern, table)
    in_pairs = pattern._replace(rings=pattern.rings[order], shifts=pattern.shifts[order])
    in_blocks = np.where(functions >= 0, table[order][:, functions], 0)
    costs = pattern.counts - (pair_ends - pattern.starts[:-1]) * _SAVED_BY_PAIRING
    return _bind(_expand, device, in_pairs, costs, in_blocks, source, target, pair_ends, functions)


def collect(device: Device, pattern: Pattern, table: Values, source: Array, target: Array) -> Launch:
    return _bind(_collect, device, pattern, pattern.counts, table, source, target)


def _bind(
    work: Work,
    device: Device,
    pattern: Pattern,
    costs: Array,
    table: Values,
    source: Array,
    target: Array,
    *more: Array,
) -> Launch:
    tiles = source.shape[2] // tile_width(source.dtype)
    shares = share_out(np.repeat(costs + 2, tiles), device.compute_units)  # the stores cost about 2
    entries = np.stack([pattern.rings.astype(np.int64) * source[0].size, pattern.shifts], axis=1).ravel()
    filters = np.ascontiguousarray(table, source.dtype)
    return in_parallel(
        work, len(shares) - 1, shares, pattern.starts, entries, filters, source, target, pattern.length, *more
    )


@inlined
def _position(entries: Array, entry: int, column: int, length: int) -> int:
    """Of a column's neighbour, in the first plane."""
    turned = column + element(entries, 2 * entry + 1)
    return element(entries, 2 * entry) + (turned - length if turned >= length else turned)  # type: ignore[no-any-return]


def _expand(thread: int, frame: Frame) -> None:
    shares, starts, entries, table, source, target, length, pair_ends, places = arguments_of(frame)
    _, planes, pitch = source.shape
    functions, width = target.shape[1] // planes, lanes(source, TILE)
    first, end, tiles = shares[thread], shares[thread + 1], pitch // width
    for ring in range(first // tiles, (end + tiles - 1) // tiles):
        left, right = max(first - ring * tiles, 0) * width, min(end - ring * tiles, tiles) * width
        begin, middle_entry, stop = starts[ring], pair_ends[ring], starts[ring + 1]
        for plane in range(planes):
            for block in range(0, len(places), BLOCK):
                for column in range(left, right, lanes(source, _STRIP)):
                    wrapped_column = column if column < length else column % length
                    at = (ring * planes + plane) * functions * pitch + column
                    for ahead in range(
                        at + (functions + block) * pitch, at + (functions + block + BLOCK) * pitch, pitch
                    ):
                        prefetch(target, ahead)  # the next plane's rows, which may be far from the cache
                        prefetch(target, ahead + lanes(source, 1))
                    zero = zeros(source, _STRIP)
                    low = middle = high = (zero, zero, zero)
                    for entry in range(begin, middle_entry, 2):
                        one = load(
                            source, _position(entries, entry, wrapped_column, length) + plane * pitch, _STRIP
                        )
                        other = load(
                            source,
                            _position(entries, entry + 1, wrapped_column, length) + plane * pitch,
                            _STRIP,
                        )
                        row, both = entry * len(places) + block, one + other
                        low = _add_scaled(low, table, row, both)
                        middle = _add_scaled(middle, table, row + 3, both)
                        high = _add_scaled(high, table, row + 6, one - other)
                    for entry in range(middle_entry, stop):
                        values = load(
                            source, _position(entries, entry, wrapped_column, length) + plane * pitch, _STRIP
                        )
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


def _collect(thread: int, frame: Frame) -> None:
    shares, starts, entries, table, source, target, length = arguments_of(frame)
    _, planes, pitch = target.shape
    functions, width = table.shape[1], lanes(source, TILE)
    first, end, tiles = shares[thread], shares[thread + 1], pitch // width
    for ring in range(first // tiles, (end + tiles - 1) // tiles):
        left, right = max(first - ring * tiles, 0) * width, min(end - ring * tiles, tiles) * width
        for plane in range(planes):
            for column in range(left, min(right, length), lanes(source, 1)):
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
