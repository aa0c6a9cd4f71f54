"""Neighbourhood attention. A task is one vector of points, of one head, with all their neighbours.

The backward pass takes two rounds, so that nothing is scattered: queries visit their keys, and then keys
their queries. Both work the weights out again from the exponents.
"""

import numpy as np

from kernelzoo._callbacks import Frame, Work, arguments_of, in_parallel
from kernelzoo._simd import (
    REGISTER_BYTES,
    any_lane,
    element,
    helper,
    lanes,
    load,
    prefetch,
    store,
    where,
    zeros,
)
from kernelzoo._tile import tile_width
from kernelzoo._vector_math import exp, log
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._shares import share_out
from kernelzoo.sphere._steps import NEVER, STEEP, Gradients, Side, in_turn

Reach = tuple[Array, Array, Array, int, int]  # a pattern, and the vectors in a ring


def forward(device: Device, pattern: Pattern, queries: Side, keys: Side) -> Launch:
    return _bind(_forward, device, pattern, queries, keys)


def backward(
    device: Device, pattern: Pattern, queries: Side, keys: Side, result: Array, gradients: Gradients
) -> Launch:
    readers, _ = pattern.transposed(range(len(keys.vectors)))
    means = tuple(
        device.empty(queries.exponents.shape, result.dtype) for _ in range(2)
    )  # and their remainders
    weighted, grad_q, grad_k, grad_v = _by_head((result, *gradients), keys.heads)
    by_query = _bind(_backward, device, pattern, queries, keys, (means, grad_q, weighted, False))
    return in_turn(
        [by_query, _bind(_backward, device, readers, keys, queries, (means, grad_k, grad_v, True))]
    )


def _by_head(arrays: tuple[Array, ...], heads: int) -> tuple[Array, ...]:
    return tuple(array.reshape(len(array), heads, -1, array.shape[2]) for array in arrays)


def _bind(work: Work, device: Device, pattern: Pattern, owner: Side, other: Side, *rest: object) -> Launch:
    dtype, width = owner.vectors.dtype, REGISTER_BYTES // owner.vectors.itemsize
    vectors = owner.vectors.shape[2] // tile_width(dtype) * tile_width(dtype) // width
    # Reading and writing a vector's own planes costs about as much as four neighbours.
    shares = share_out(np.repeat(pattern.counts + 4, owner.heads * vectors), device.compute_units)
    # Room for two numbers a neighbour, and for where it lies. The margin keeps the threads' lines apart.
    threads, capacity = len(shares) - 1, int(pattern.counts.max()) + 8
    scratch = (
        device.empty((threads, 2, capacity * width), dtype),
        device.empty((threads, capacity, 2), np.int64),
    )
    sides = (_by_head(owner, owner.heads), _by_head(other, owner.heads))
    return in_parallel(
        work, threads, shares, scratch, (*pattern, vectors), dtype.type(owner.scale), *sides, *rest
    )


def _forward(thread: int, frame: Frame) -> None:
    shares, scratch, reach, scale, (q, result, exponents), (k, v, key_exponents) = arguments_of(frame)
    weights, places = scratch[0][thread, 0], scratch[1][thread]
    width, pitch = lanes(q, 1), q.shape[3]
    for task in range(shares[thread], shares[thread + 1]):
        slab, column, count = _locate(task, reach, q, places)
        _dots(q, slab, column, k, places, count, weights)
        largest = zeros(q, 1) + NEVER
        for entry in range(count):
            exponent = load(key_exponents, places[entry, 0] * pitch + places[entry, 1], 1)
            score = load(weights, entry * width, 1) * scale + exponent
            store(weights, entry * width, score)
            largest = where(score > largest, score, largest)
        total = zeros(q, 1)
        for entry in range(count):
            weight = exp(load(weights, entry * width, 1) - largest)
            store(weights, entry * width, weight)
            total += weight
        share = 1.0 / total
        for entry in range(count):
            store(weights, entry * width, load(weights, entry * width, 1) * share)
        store(exponents, slab * pitch + column, 0.0 - largest - log(total))
        _weighted_sums(result, slab, column, v, places, count, weights)


def _backward(thread: int, frame: Frame) -> None:
    """Queries get the result as `extra`, and set `means`. Keys read those, and put v's gradient there."""
    shares, scratch, reach, scale, owner, other, (means, grad_vectors, extra, of_keys) = arguments_of(frame)
    vectors, values, exponents = owner
    weights, slopes, places = scratch[0][thread, 0], scratch[0][thread, 1], scratch[1][thread]
    width, pitch, depth = lanes(vectors, 1), vectors.shape[3], values.shape[2]
    for task in range(shares[thread], shares[thread + 1]):
        slab, column, count = _locate(task, reach, vectors, places)
        _dots(vectors, slab, column, other[0], places, count, weights)
        exponent, total, mean = (
            load(exponents, slab * pitch + column, 1),
            zeros(vectors, 1),
            zeros(vectors, 1),
        )
        for entry in range(count):
            of_key, of_query = load(other[2], places[entry, 0] * pitch + places[entry, 1], 1), exponent
            if of_keys:
                of_key, of_query = of_query, of_key
            weight = exp(load(weights, entry * width, 1) * scale + of_key + of_query)
            store(weights, entry * width, weight)
            total += weight
        is_steep = not of_keys and any_lane(abs(exponent) > STEEP)
        if not of_keys:
            for at in range(slab * depth * pitch + column, (slab + 1) * depth * pitch, pitch):
                if is_steep:
                    store(values, at, load(values, at, 1) / total)
                mean += load(values, at, 1) * load(extra, at, 1)
        _dots(values, slab, column, other[1], places, count, slopes)
        remainder = zeros(vectors, 1)
        if is_steep:
            for entry in range(count):
                remainder += load(weights, entry * width, 1) / total * (load(slopes, entry * width, 1) - mean)
        if not of_keys:
            store(means[0], slab * pitch + column, mean)
            store(means[1], slab * pitch + column, remainder)
        for entry in range(count):
            if of_keys:
                at = places[entry, 0] * pitch + places[entry, 1]
                mean, remainder = load(means[0], at, 1), load(means[1], at, 1)
            excess = load(slopes, entry * width, 1) - mean - remainder
            store(slopes, entry * width, load(weights, entry * width, 1) * excess * scale)
        _weighted_sums(grad_vectors, slab, column, other[0], places, count, slopes)
        if of_keys:
            _weighted_sums(extra, slab, column, other[1], places, count, weights)


@helper
def _locate(task: int, reach: Reach, owner: Array, places: Array) -> tuple[int, int, int]:
    """A task's slab (a head in a ring), column and number of neighbours. Theirs go into `places`."""
    (starts, rings, shifts, length, vectors), heads = reach, owner.shape[1]
    slab, column = task // vectors, task % vectors * lanes(owner, 1)
    ring, head, wrapped_column = slab // heads, slab % heads, column % length
    count = starts[ring + 1] - starts[ring]
    for entry in range(count):
        turned = wrapped_column + shifts[starts[ring] + entry]
        places[entry, 0] = rings[starts[ring] + entry] * heads + head
        places[entry, 1] = turned - length if turned >= length else turned
    return slab, column, count


@helper
def _dots(owner: Array, slab: int, column: int, other: Array, places: Array, count: int, dots: Array) -> None:
    """Each neighbour's dot product with the points themselves, two neighbours at a time."""
    _, _, depth, pitch = owner.shape
    size, width = depth * pitch, lanes(owner, 1)
    for entry in range(0, count, 2):
        twin = min(entry + 1, count - 1)
        first, second = places[entry, 0] * size + places[entry, 1], places[twin, 0] * size + places[twin, 1]
        one = two = zeros(owner, 1)
        for channel in range(depth):
            prefetch(owner, (slab + 1) * size + column * depth + channel * width)
            prefetch(other, (places[count - 1, 0] + 1) * size + column * depth + channel * width)
            values = load(owner, slab * size + column + channel * pitch, 1)
            one += values * load(other, first + channel * pitch, 1)
            two += values * load(other, second + channel * pitch, 1)
        store(dots, entry * width, one)
        store(dots, (entry + 1) * width, two)


@helper
def _weighted_sums(
    target: Array, slab: int, column: int, other: Array, places: Array, count: int, weights: Array
) -> None:
    """The neighbours' planes times their weights, two planes at a time."""
    _, _, depth, pitch = target.shape
    size, width = depth * pitch, lanes(target, 1)
    ahead = (places[count - 1, 0] + 1) * size + column * depth if count else 0
    for channel in range(0, depth, 2):
        first, second = channel * pitch, min(channel + 1, depth - 1) * pitch
        for line in (channel * width, (channel + 1) * width):
            prefetch(target, (slab + 1) * size + column * depth + line)
            prefetch(other, ahead + line)
        one = two = zeros(target, 1)
        for entry in range(count):
            at, weight = (
                element(places, 2 * entry) * size + element(places, 2 * entry + 1),
                load(weights, entry * width, 1),
            )
            one += weight * load(other, at + first, 1)
            two += weight * load(other, at + second, 1)
        store(target, slab * size + column + first, one)
        store(target, slab * size + column + second, two)
