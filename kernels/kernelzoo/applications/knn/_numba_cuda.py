"""Nearest neighbours for `@cuda.jit`: threads take queries in turn, each with a column to rank in."""

import math

from numba import cuda

from kernelzoo.applications._shared.cuda_launch import device_function, launcher, square_between
from kernelzoo.applications.knn._python import commonest
from kernelzoo.device import Array, Device, Launch

_MOST_THREADS = 2**18
_commonest = device_function(commonest)


def bind(
    device: Device, training: Array, labels: Array, queries: Array, predictions: Array, k: int
) -> Launch:
    threads = min(len(queries), _MOST_THREADS)
    squares, votes = (device.empty((k, threads), like.dtype) for like in (queries, labels))
    return launcher(_knn, threads, training, labels, queries, predictions, squares, votes)


@cuda.jit(cache=True)
def _knn(
    training: Array, labels: Array, queries: Array, predictions: Array, squares: Array, votes: Array
) -> None:
    thread, (k, threads) = cuda.grid(1), squares.shape
    if thread >= threads:
        return
    for i in range(thread, len(queries), threads):
        for place in range(k):
            squares[place, thread] = math.inf
        worst = squares[0, thread]
        for j in range(len(training)):
            square = square_between(queries, i, training, j)
            if square < worst:
                place = k - 1
                while place > 0 and square < squares[place - 1, thread]:
                    squares[place, thread], votes[place, thread] = (
                        squares[place - 1, thread],
                        votes[place - 1, thread],
                    )
                    place -= 1
                squares[place, thread], votes[place, thread] = square, labels[j]
                worst = squares[k - 1, thread]
        predictions[i] = _commonest(votes, thread)
