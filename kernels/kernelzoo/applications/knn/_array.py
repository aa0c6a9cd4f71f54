"""Nearest neighbours in the array style."""

import math
from typing import Any

import numpy as np

from kernelzoo.applications._shared.blocks import Expansion, row_blocks, squares_between
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device, training: Array, labels: Array, queries: Array, predictions: Array, k: int
) -> Launch:
    xp, blocks = device.xp, row_blocks(device, queries, len(training))
    gaps = device.empty(len(queries), queries.dtype)
    counting = device.upload(np.arange(len(queries[blocks[0]])))

    def launch() -> None:
        expansion = Expansion(xp, queries, training)
        for rows in blocks:
            nearest, gaps[rows] = _select(xp, expansion.left[rows] @ expansion.right, k, counting)
            predictions[rows] = _commonest(xp, labels[nearest])
        doubtful = xp.flatnonzero(~(gaps > 2 * expansion.error))
        for rows in row_blocks(device, queries[: len(doubtful)], len(training)):
            squares = squares_between(queries[doubtful[rows]].T[:, :, None], training.T)
            predictions[doubtful[rows]] = _commonest(xp, labels[_select(xp, squares, k, counting)[0]])

    return launch


def _select(xp: Any, squares: Array, k: int, counting: Array) -> tuple[Array, Array]:
    """Each row's k smallest, and their lead over the rest. Unlike `argpartition`, it keeps ties in order."""
    rows, nearest = counting[: len(squares)], []
    for _ in range(k):
        nearest.append(squares.argmin(axis=1))
        last = squares[rows, nearest[-1]]
        squares[rows, nearest[-1]] = math.inf
    return xp.stack(nearest), squares.min(axis=1) - last


def _commonest(xp: Any, votes: Array) -> Array:
    support = xp.stack([(votes == voter).sum(axis=0) for voter in votes])
    return xp.where(support == support.max(axis=0), votes, votes.max()).min(axis=0)
