"""Global attention on rings of a few tiles. Scores exist for one pair of rings at a time.

Forward, a thread owns tiles of queries, and rescales their sums whenever a larger score turns up. Backward it
owns tiles of keys, and adds to a copy of its own of the queries' gradient.
"""

import numpy as np

from kernelzoo._block_product import block_product, multiply_blocks
from kernelzoo._callbacks import Frame, arguments_of, in_parallel
from kernelzoo._geometry import round_up
from kernelzoo._simd import address_of, element, helper, lanes, load, store, sum_lanes, where, zeros
from kernelzoo._tile import ROW, tile_width
from kernelzoo._vector_math import exp, log
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._shares import share_out
from kernelzoo.sphere._steps import NEVER, STEEP, Gradients, Side
from kernelzoo.sphere._steps.numba.stages import scratch_for

# Typed as variables: Numba would compile `_multiply` again for each constant.
_ONE, _REPLACES = np.int64(1), np.bool_(False)
_POINTS = 96


def ring_length(width: int) -> int:
    """Long enough that a product's loads and stores of its sums hardly count."""
    return round_up(_POINTS, width)


def forward(device: Device, queries: Side, keys: Side) -> Launch:
    (rings, heads, length), width = queries.exponents.shape, tile_width(keys.vectors.dtype)
    shares = share_out(np.ones(heads * rings * length // width), device.compute_units)
    scores = scratch_for(device, len(shares) - 1, length * width, keys.vectors.dtype)
    return in_parallel(_forward, len(scores), shares, scores, *_describe(queries, keys))


def _describe(queries: Side, keys: Side) -> tuple[object, ...]:
    sizes = (len(queries.vectors), len(keys.vectors), keys.heads, *keys.depths, keys.vectors.shape[2])
    return (
        tuple(map(np.ravel, queries)),
        tuple(map(np.ravel, keys)),
        sizes,
        keys.vectors.dtype.type(keys.scale),
        block_product(keys.vectors.dtype),
    )


@helper
def _multiply(
    product: int,
    left: tuple[Array, int, int, int],
    right: tuple[Array, int, int],
    result: tuple[Array, int, int],
    rows: int,
    depth: int,
    adds: bool,
    ahead: tuple[Array, int, int],
) -> None:
    """`result = left @ right`, or `+=`, as wide as a tile. Meanwhile so many rows `ahead` are fetched.

    Each is a flat array, a first position, and the stride of the rows; `left` has that of the columns too.
    """
    size, width = left[0].itemsize, lanes(left[0], ROW)
    multiply_blocks(
        product,
        (rows, width, depth),
        (address_of(left[0], left[1]), left[2] * size, left[3] * size, 0),
        (address_of(right[0], right[1]), right[2] * size, 0, 0),
        (address_of(result[0], result[1]), result[2] * size, np.int64(adds)),
        (address_of(ahead[0], ahead[1]), ahead[2] * width * size, 0, 0),
    )


def _forward(thread: int, frame: Frame) -> None:
    shares, workspaces, (q, result, exponents), (k, v, key_exponents), sizes, scale, product = arguments_of(
        frame
    )
    (rings, key_rings, heads, depth, outputs, length), scores, width = (
        sizes,
        workspaces[thread],
        lanes(q, ROW),
    )
    tile, tiles = (scores, 0 * width, width), length // width
    for task in range(shares[thread], shares[thread + 1]):
        head, left = task // tiles // rings, task % tiles * width
        slab = task // tiles % rings * heads + head
        query_tile, sums = (
            (q, slab * depth * length + left, length),
            (result, slab * outputs * length + left, length),
        )
        largest, total = zeros(q, ROW) + NEVER, zeros(q, ROW)
        for other in range(head, key_rings * heads, heads):
            keys, values = other * depth * length, other * outputs * length
            _multiply(
                product,
                (k, keys, _ONE, length),
                query_tile,
                tile,
                length,
                depth,
                _REPLACES,
                (v, values, outputs),
            )
            earlier = largest
            for key in range(length):
                score = load(scores, key * width, ROW) * scale + element(key_exponents, other * length + key)
                store(scores, key * width, score)
                largest = where(score > largest, score, largest)
            added = zeros(q, ROW)
            for key in range(length):
                weight = exp(load(scores, key * width, ROW) - largest)
                store(scores, key * width, weight)
                added += weight
            kept = exp(earlier - largest)
            total = total * kept + added
            if other != head:
                _scale_rows(sums, outputs, kept)
            ahead = (k, keys + heads * depth * length, depth)
            _multiply(product, (v, values, length, _ONE), tile, sums, outputs, length, other != head, ahead)
        _scale_rows(sums, outputs, 1.0 / total)
        store(exponents, slab * length + left, 0.0 - largest - log(total))


@helper
def _scale_rows(tile: tuple[Array, int, int], rows: int, factor: Array) -> None:
    array, first, stride = tile
    for at in range(first, first + rows * stride, stride):
        store(array, at, load(array, at, ROW) * factor)


def backward(device: Device, queries: Side, keys: Side, result: Array, gradients: Gradients) -> Launch:
    (rings, heads, length), dtype, depth = queries.exponents.shape, result.dtype, keys.depths[0]
    tiles = length // tile_width(dtype)
    shares = share_out(np.ones(len(keys.vectors) * tiles), device.compute_units)
    threads, padded = len(shares) - 1, round_up(depth, tile_width(dtype))
    workspaces = scratch_for(device, threads, (length + padded + tile_width(dtype)) * length, dtype)
    workspaces.fill(0)
    # The queries' gradient sums over keys, so its vectors run along the channels instead.
    copies = device.empty((threads, rings * length * padded), dtype)
    means, remainders = (device.empty((rings, heads, length), dtype) for _ in range(2))
    upstream, weighted, grad_q = (
        array.reshape(rings, heads, -1, length) for array in (queries.values, result, gradients.queries)
    )
    # For each thread and query, the sums of the weights and of the slopes.
    sums = device.empty((threads, 2, rings, length), dtype)

    def bind(head: int, only_sums: bool) -> Launch:
        rest = (*map(np.ravel, (means, remainders, gradients.keys, gradients.values)), sums, only_sums)
        return in_parallel(
            _backward, threads, shares, workspaces, copies, head, rest, *_describe(queries, keys)
        )

    by_head = [(bind(head, True), bind(head, False)) for head in range(heads)]

    def summed(add_up: Launch) -> Array:
        sums.fill(0)
        add_up()
        return sums.sum(axis=0)

    def launch() -> None:
        np.einsum("rhdp,rhdp->rhp", upstream, weighted, out=means)
        remainders.fill(0)
        for head, (add_up, launch_head) in enumerate(by_head):
            if np.abs(queries.exponents[:, head]).max() > STEEP:
                total, _ = summed(add_up)
                upstream[:, head] /= total[:, None]
                means[:, head] /= total
                remainders[:, head] = summed(add_up)[1] / total
            launch_head()
            grad_q[:, head] = copies.sum(axis=0).reshape(rings, length, padded)[:, :, :depth].swapaxes(1, 2)

    return launch


def _backward(thread: int, frame: Frame) -> None:
    shares, workspaces, copies, head, rest, queries, keys, sizes, scale, product = arguments_of(frame)
    means, remainders, grad_k, grad_v, all_sums, only_sums = rest
    (q, upstream, exponents), (k, v, key_exponents) = queries, keys
    rings, _, heads, depth, outputs, length = sizes
    workspace, grad_q, width = workspaces[thread], copies[thread], lanes(q, ROW)
    padded, first, end = len(grad_q) // (rings * length), shares[thread] * width, shares[thread + 1] * width
    # The workspace holds a pair of rings' slopes, one tile's weights, and the keys with their axes swapped.
    weights, turned_k = (workspace, length * length, width), (length + width) * length
    for ring in range(first // length, (end + length - 1) // length):
        slab, begin, stop = (
            ring * heads + head,
            max(first - ring * length, 0),
            min(end - ring * length, length),
        )
        for channel in range(depth):
            for key in range(begin, stop):
                at = turned_k + channel // width * length * width + key * width + channel % width
                workspace[at] = element(k, (slab * depth + channel) * length + key)
        for other_ring in range(rings):
            other, adds = other_ring * heads + head, other_ring > 0
            at_q, at_g, at_sums = (
                other * depth * length,
                other * outputs * length,
                other_ring * length * padded,
            )
            for left in range(begin, stop, width):
                at_k, at_v, slopes = (
                    slab * depth * length + left,
                    slab * outputs * length + left,
                    (workspace, left, length),
                )
                ahead = (upstream, at_g + (heads * length + left) * outputs, outputs)
                _multiply(
                    product,
                    (q, at_q, _ONE, length),
                    (k, at_k, length),
                    weights,
                    length,
                    depth,
                    _REPLACES,
                    ahead,
                )
                ahead, factor = (grad_q, at_sums + left * padded, padded), (upstream, at_g, _ONE, length)
                _multiply(product, factor, (v, at_v, length), slopes, length, outputs, _REPLACES, ahead)
                exponent = load(key_exponents, slab * length + left, ROW)
                for query in range(length):
                    at, place, point = (
                        weights[1] + query * width,
                        query * length + left,
                        other * length + query,
                    )
                    weight = exp(load(workspace, at, ROW) * scale + exponent + element(exponents, point))
                    excess = load(workspace, place, ROW) - element(means, point)
                    slope = weight * (excess - element(remainders, point))
                    store(workspace, at, weight)
                    store(workspace, place, slope * scale)
                    if only_sums:
                        all_sums[thread, 0, other_ring, query] += sum_lanes(weight)
                        all_sums[thread, 1, other_ring, query] += sum_lanes(slope)
                if only_sums:
                    continue
                ahead, factor = (
                    (q, at_q + (heads * length + left) * depth, depth),
                    (upstream, at_g, length, _ONE),
                )
                _multiply(product, factor, weights, (grad_v, at_v, length), outputs, length, adds, ahead)
                _multiply(
                    product,
                    (q, at_q, length, _ONE),
                    slopes,
                    (grad_k, at_k, length),
                    depth,
                    length,
                    adds,
                    (q, at_q, 0 * depth),
                )
            for left in range(0, 0 if only_sums else padded, width):
                part, sums = (
                    (workspace, turned_k + left * length + begin * width, width),
                    (grad_q, at_sums + left, padded),
                )
                factor, adds = (workspace, begin, length, _ONE), ring > first // length
                _multiply(product, factor, part, sums, length, stop - begin, adds, (q, at_q, 0 * depth))
