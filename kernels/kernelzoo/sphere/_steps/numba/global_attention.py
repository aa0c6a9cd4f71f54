"""Global attention on rings one tile wide. Scores exist for one pair of rings at a time.

Forward, a thread owns rings of queries, and rescales their sums whenever a larger score turns up. Backward it
owns rings of keys, and adds to a copy of its own of the queries' gradient.
"""

import numpy as np

from kernelzoo._geometry import round_up
from kernelzoo._simd import element, helper, lanes, load, store, where, zeros
from kernelzoo._vector_math import exp, log
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._shares import share_out
from kernelzoo.sphere._steps import NEVER, Gradients, Side
from kernelzoo.sphere._steps.numba.threads import Frame, arguments_of, in_parallel
from kernelzoo.sphere._steps.numba.tiles import TILE, multiply_tile

# Typed as variables: Numba would compile `multiply_tile` again for each constant.
_ONE, _REPLACES = np.int64(1), np.bool_(False)


def forward(device: Device, queries: Side, keys: Side) -> Launch:
    rings, heads, width = queries.exponents.shape
    shares = share_out(np.ones(heads * rings), device.compute_units)
    scores = device.empty((len(shares) - 1, width * width), keys.vectors.dtype)
    return in_parallel(_forward, len(scores), shares, scores, *_describe(queries, keys))


def _describe(queries: Side, keys: Side) -> tuple[object, ...]:
    sizes = (len(queries.vectors), len(keys.vectors), keys.heads, *keys.depths)
    return (
        tuple(map(np.ravel, queries)),
        tuple(map(np.ravel, keys)),
        sizes,
        keys.vectors.dtype.type(keys.scale),
    )


def _forward(thread: int, frame: Frame) -> None:
    shares, rooms, (q, result, exponents), (k, v, key_exponents), sizes, scale = arguments_of(frame)
    (rings, key_rings, heads, depth, outputs), scores, width = sizes, rooms[thread], lanes(q, TILE)
    tile = (scores, 0 * width, width)
    for task in range(shares[thread], shares[thread + 1]):
        head = task // rings
        slab = task % rings * heads + head
        own, sums = (q, slab * depth * width, width), (result, slab * outputs * width, width)
        largest, total = zeros(q, TILE) + NEVER, zeros(q, TILE)
        for other in range(head, key_rings * heads, heads):
            keys, values = other * depth * width, other * outputs * width
            multiply_tile((k, keys, _ONE, width), own, tile, width, depth, _REPLACES, (v, values))
            earlier = largest
            for key in range(width):
                score = load(scores, key * width, TILE) * scale + element(key_exponents, other * width + key)
                store(scores, key * width, score)
                largest = where(score > largest, score, largest)
            added = zeros(q, TILE)
            for key in range(width):
                weight = exp(load(scores, key * width, TILE) - largest)
                store(scores, key * width, weight)
                added += weight
            kept = exp(earlier - largest)
            total = total * kept + added
            if other != head:
                _scale_rows(result, sums[1], outputs, kept)
            ahead = (k, keys + heads * depth * width)
            multiply_tile((v, values, width, _ONE), tile, sums, outputs, width, other != head, ahead)
        _scale_rows(result, sums[1], outputs, 1.0 / total)
        store(exponents, slab * width, 0.0 - largest - log(total))


@helper
def _scale_rows(array: Array, first: int, rows: int, factor: Array) -> None:
    for row in range(rows):
        at = first + row * lanes(array, TILE)
        store(array, at, load(array, at, TILE) * factor)


def backward(device: Device, queries: Side, keys: Side, result: Array, gradients: Gradients) -> Launch:
    (rings, heads, width), dtype, depth = queries.exponents.shape, result.dtype, keys.depths[0]
    shares = share_out(np.ones(len(keys.vectors)), device.compute_units)
    threads, padded = len(shares) - 1, round_up(depth, width)
    rooms = device.upload(np.zeros((threads, (2 * width + padded) * width), dtype))
    # The queries' gradient sums over keys, so its vectors run along the channels instead.
    copies = device.empty((threads, rings * width * padded), dtype)
    means = device.empty((rings, heads, width), dtype)
    upstream, weighted, grad_q = (
        array.reshape(rings, heads, -1, width) for array in (queries.values, result, gradients.queries)
    )
    rest = (means.ravel(), gradients.keys.ravel(), gradients.values.ravel())
    by_head = [
        in_parallel(_backward, threads, shares, rooms, copies, head, rest, *_describe(queries, keys))
        for head in range(heads)
    ]

    def launch() -> None:
        np.einsum("rhdp,rhdp->rhp", upstream, weighted, out=means)
        for head, launch_head in enumerate(by_head):
            launch_head()
            grad_q[:, head] = copies.sum(axis=0).reshape(rings, width, padded)[:, :, :depth].swapaxes(1, 2)

    return launch


def _backward(thread: int, frame: Frame) -> None:
    shares, rooms, copies, head, (means, grad_k, grad_v), queries, keys, sizes, scale = arguments_of(frame)
    (q, upstream, exponents), (k, v, key_exponents), (rings, _, heads, depth, outputs) = queries, keys, sizes
    room, grad_q, width = rooms[thread], copies[thread], lanes(q, TILE)
    padded, square = len(grad_q) // (rings * width), width * width
    weights, slopes, turned_k = (room, 0 * width, width), (room, square, width), 2 * square
    for ring in range(shares[thread], shares[thread + 1]):
        slab = ring * heads + head
        at_k, at_v = slab * depth * width, slab * outputs * width
        exponent = load(key_exponents, slab * width, TILE)
        for channel in range(depth):
            for key in range(width):
                room[turned_k + key * padded + channel] = element(k, at_k + channel * width + key)
        for other_ring in range(rings):
            other, adds = other_ring * heads + head, other_ring > 0
            at_q, at_g, at_sums = other * depth * width, other * outputs * width, other_ring * width * padded
            multiply_tile(
                (q, at_q, _ONE, width), (k, at_k, width), weights, width, depth, _REPLACES, (upstream, at_g)
            )
            ahead = (grad_q, at_sums)
            multiply_tile(
                (upstream, at_g, _ONE, width), (v, at_v, width), slopes, width, outputs, _REPLACES, ahead
            )
            for query in range(width):
                at, point = query * width, other * width + query
                weight = exp(load(room, at, TILE) * scale + exponent + element(exponents, point))
                store(room, at, weight)
                store(
                    room,
                    square + at,
                    weight * (load(room, square + at, TILE) - element(means, point)) * scale,
                )
            ahead = (q, at_q + heads * depth * width)
            multiply_tile(
                (upstream, at_g, width, _ONE),
                weights,
                (grad_v, at_v, width),
                outputs,
                width,
                adds,
                weights[:2],
            )
            multiply_tile(
                (q, at_q, width, _ONE), slopes, (grad_k, at_k, width), depth, width, adds, slopes[:2]
            )
            for left in range(0, padded, width):
                keys_part, sums = (room, turned_k + left, padded), (grad_q, at_sums + left, padded)
                multiply_tile(
                    (room, square, width, _ONE), keys_part, sums, width, width, ring > shares[thread], ahead
                )
