"""Global attention, for a block of queries at a time. All of a field is one ring."""

from collections.abc import Iterator
from typing import Any

from kernelzoo._matmul import matmul
from kernelzoo.device import Array
from kernelzoo.sphere._steps import STEEP, Gradients, Side

_FEWEST_QUERIES = 64  # in a block, or the products would be bound by reading the keys


def forward(xp: Any, queries: Side, keys: Side, budget: int) -> None:
    (_, result, exponents), (_, v, _) = _by_head(queries, keys.heads), _by_head(keys, keys.heads)
    for block, weights in _scores(xp, queries, keys, budget):
        largest = weights.max(axis=1, keepdims=True)
        weights -= largest
        total = xp.exp(weights, out=weights).sum(axis=1, keepdims=True)
        result[block] = matmul(xp, v, weights) / total
        exponents[block] = -largest - xp.log(total)


def backward(xp: Any, queries: Side, keys: Side, result: Array, gradients: Gradients, budget: int) -> None:
    (q, upstream, exponents), (k, v, _) = _by_head(queries, keys.heads), _by_head(keys, keys.heads)
    grad_q, grad_k, grad_v = _by_head(gradients, keys.heads)
    means = (upstream * result.reshape(upstream.shape)).sum(axis=1, keepdims=True)
    is_steep = bool(abs(exponents).max() > STEEP)
    grad_k.fill(0)
    grad_v.fill(0)
    for block, weights in _scores(xp, queries, keys, budget):
        weights += exponents[block]
        xp.exp(weights, out=weights)
        slopes = matmul(xp, v.swapaxes(1, 2), upstream[block])
        slopes -= means[block]
        if is_steep:
            weights /= weights.sum(axis=1, keepdims=True)
            slopes -= (weights * slopes).sum(axis=1, keepdims=True)
        slopes *= weights
        grad_q[block] = matmul(xp, k, slopes) * keys.scale
        grad_k += matmul(xp, q[block] * keys.scale, slopes.swapaxes(1, 2))
        grad_v += matmul(xp, upstream[block], weights.swapaxes(1, 2))


def _scores(xp: Any, queries: Side, keys: Side, budget: int) -> Iterator[tuple[Any, Array]]:
    """Each block's index, and its scores with the keys' exponents, as (heads, keys, queries)."""
    (q, _, _), (k, _, exponents) = _by_head(queries, keys.heads), _by_head(keys, keys.heads)
    size = max(_FEWEST_QUERIES, budget // exponents.nbytes)
    for first in range(0, q.shape[2], size):
        block = (..., slice(first, first + size))
        scores = matmul(xp, k.swapaxes(1, 2), q[block] * keys.scale)
        scores += exponents.swapaxes(1, 2)
        yield block, scores


def _by_head(arrays: Side | Gradients, heads: int) -> list[Array]:
    return [array.reshape(heads, -1, array.shape[2]) for array in arrays]
