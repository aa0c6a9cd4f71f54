"""Nearest neighbours for Numba: a panel of queries meets the training points, and keeps a ranking a lane."""

import math
from functools import partial
from typing import Any

from numba import njit, prange

from kernelzoo._simd import any_lane, element, helper, inlined, lanes, load, repeat, share_of, store, where
from kernelzoo.applications._shared.panels import (
    REGISTERS,
    empty_panels,
    pack,
    squares_to_four,
    width_of,
)
from kernelzoo.applications.knn._python import commonest
from kernelzoo.device import Array, Device, Launch

_commonest = helper(commonest)


def bind(
    device: Device, training: Array, labels: Array, queries: Array, predictions: Array, k: int
) -> Launch:
    threads, real = device.compute_units, queries.dtype
    squares, votes = (device.empty((threads, k, width_of(queries)), real) for _ in range(2))
    # The labels' bits travel in vectors of floats, which only ever select among them.
    return partial(
        _knn,
        training,
        labels.view(real),
        queries,
        predictions,
        empty_panels(device, queries, threads),
        squares,
        votes,
        votes.view(labels.dtype),
    )


@njit(parallel=True, cache=True)
def _knn(
    training: Array,
    labels: Array,
    queries: Array,
    predictions: Array,
    panels: Array,
    squares: Array,
    votes: Array,
    whole_votes: Array,
) -> None:
    width, threads = lanes(queries, REGISTERS), len(panels)
    for thread in prange(threads):
        begin, end = share_of((len(queries) + width - 1) // width, thread, threads)
        for top in range(begin * width, end * width, width):
            pack(queries, top, panels, thread)
            _rank(panels, thread, training, labels, squares[thread], votes[thread])
            for lane in range(min(width, len(queries) - top)):
                predictions[top + lane] = _commonest(whole_votes[thread], lane)


@helper
def _rank(panels: Array, panel: int, training: Array, labels: Array, squares: Array, votes: Array) -> None:
    worst = repeat(math.inf, load(squares, 0, REGISTERS))
    for place in range(len(squares)):
        store(squares, place * lanes(squares, REGISTERS), worst)
    for j in range(0, len(training), 4):
        four = squares_to_four(panels, panel, training, j, len(training))
        for each in range(4):
            if any_lane(four[each] < worst) and j + each < len(training):
                worst = _insert(squares, votes, four[each], element(labels, j + each))


@inlined
def _insert(squares: Array, votes: Array, square: Any, label: Any) -> Any:
    """Returns the ranking's new last distance. A point goes behind its equals, which came earlier."""
    width = lanes(squares, REGISTERS)
    rising, rising_vote = square, repeat(label, square)
    for place in range(0, squares.size, width):
        held, vote = load(squares, place, REGISTERS), load(votes, place, REGISTERS)
        moves = square < held
        last = where(moves, rising, held)
        store(squares, place, last)
        store(votes, place, where(moves, rising_vote, vote))
        rising, rising_vote = where(moves, held, rising), where(moves, vote, rising_vote)
    return last
