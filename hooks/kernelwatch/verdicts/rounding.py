"""Which of head's numbers are further from base's than a right rewrite could put them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.checks import SINGLE_EPSILON
from kernelwatch.model.results import OperandSizes

_Array = NDArray[Any]
# A sum of n terms, taken one by one, is off by about sqrt(n) / 8 epsilons of its partial sums.
_USUAL_TERMS = 4096  # at the least in 32 bits, since a kernel may also iterate
_LEAST_IN_DOUBLE = 1e-10  # far above any order of summation, and far below a step through float32
_MOST_EPSILONS_IN_HALF, _MOST_IN_HALF = 16, 0.04  # 16 bits leave no room for sqrt(n)
_LEAST_TIMES_THE_NOISE = 8
_SHARE_OF_THE_DRIFT = 0.15  # inputs that all rise by two epsilons move a sum by twice those of its magnitudes
_MOST_OF_THE_MAGNITUDE = 0.25  # that noise may excuse, unless the array holds nothing but noise
_JUMP = 1000  # in epsilons: an element that moves further has crossed a threshold, as a label does
_TIMES_THE_JUMPS, _MOST_JUMPING = 4, 0.01
_SHORTEST_LINE = 8
_RESIDUE = 1000  # in epsilons: a lone number this small, from unknown inputs, may be all rounding


class RoundingLimit:
    """The limit for one array of base's."""

    def __init__(
        self,
        base: _Array,
        epsilon: float,
        operands: OperandSizes,
        scattered: Sequence[_Array] | None = None,
        upward: Sequence[_Array] = (),
    ) -> None:
        """`scattered` and `upward` are base's arrays from perturbed inputs. None means not yet tried."""
        self._base, self._epsilon, self._operands = base, epsilon, operands
        self._scattered, self._upward = scattered, upward

    def wrong_in(self, head: _Array) -> _Array:
        """Marks the wrong elements."""
        with np.errstate(all="ignore"):
            if self._epsilon or head.dtype.kind in "fc":
                is_wrong, jumps = self._inexact(_widened(self._base), _widened(head))
            else:
                is_wrong = np.asarray(self._base != head)
                jumps = max(
                    (int(np.count_nonzero(each != self._base)) for each in self._scattered or ()), default=0
                )
        may_jump = min(_TIMES_THE_JUMPS * jumps, _MOST_JUMPING * head.size)
        return is_wrong if np.count_nonzero(is_wrong) > may_jump else np.zeros_like(is_wrong)

    def _inexact(self, base: _Array, head: _Array) -> tuple[_Array, int]:
        epsilon = max(self._epsilon, self._operands.epsilon, np.finfo(float).eps)
        if epsilon < SINGLE_EPSILON and _came_from_single(base) and _came_from_single(head):
            epsilon = SINGLE_EPSILON
        relative, times_the_noise = self._factors(epsilon)
        is_finite = np.isfinite(base)
        magnitudes = np.where(is_finite, np.abs(base), 0)
        typical = float(magnitudes.mean()) if base.size else 0.0
        # A transform spreads its rounding over all elements, even those that are zero.
        allowed = relative * magnitudes + epsilon * typical * (1 if epsilon > SINGLE_EPSILON else 16)

        noise, jumps = _largest_change(base, self._scattered or ()), 0
        drift = _SHARE_OF_THE_DRIFT * times_the_noise * _largest_change(base, self._upward)
        if noise.any():
            has_jumped = noise > _JUMP * epsilon * (magnitudes + typical)
            jumps = int(np.count_nonzero(has_jumped))
            smooth = np.where(has_jumped, 0, noise) if jumps < _MOST_JUMPING * base.size else noise
            excused = times_the_noise * np.maximum(noise, _mean_nearby(smooth))
            if base.size >= _SHORTEST_LINE and smooth.mean() < _MOST_OF_THE_MAGNITUDE * typical:
                most = _MOST_OF_THE_MAGNITUDE * (magnitudes + typical)
                excused = np.minimum(excused, np.maximum(most, 2 * noise))
            allowed = np.maximum(allowed, excused)
        elif self._scattered is not None:  # no input could be perturbed
            is_residue = base.size == 1 and epsilon <= SINGLE_EPSILON and not self._operands.size
            allowed = allowed + relative * typical + is_residue * _RESIDUE * epsilon
        allowed = np.maximum(allowed, drift)

        is_same = (head == base) | (np.isnan(head) & np.isnan(base))
        is_wrong = ~is_same & ~(is_finite & (np.abs(head - base) <= allowed))
        is_lost = (head == 0) & (magnitudes > 4 * noise) & (magnitudes > np.finfo(np.float32).tiny)
        if base.ndim > 1 and (self._scattered is None or noise.any()):  # a line of small numbers counts too
            for axis in (axis for axis, extent in enumerate(base.shape) if extent >= _SHORTEST_LINE):
                is_wrong |= is_lost.all(axis, keepdims=True)
        return np.asarray(is_wrong), jumps

    def _factors(self, epsilon: float) -> tuple[float, float]:
        """The relative limit, and how many times the effect of perturbed inputs is allowed."""
        reduced = self._operands.size / max(1, self._base.size)
        terms = max(reduced, self._operands.extent)
        if epsilon > SINGLE_EPSILON:
            epsilons = min(max(4, math.sqrt(terms or _USUAL_TERMS)), _MOST_EPSILONS_IN_HALF)
            relative = max(min(epsilons * epsilon, _MOST_IN_HALF), epsilon)
            return relative, max(_LEAST_TIMES_THE_NOISE, relative / epsilon)
        epsilons = math.sqrt(max(terms, _USUAL_TERMS))
        # Once the terms are small beside the sum, their roundings no longer average out.
        bias = min(0.1 * (reduced * epsilon) ** 2, _MOST_IN_HALF)
        return max(epsilons * epsilon + bias, _LEAST_IN_DOUBLE), epsilons * (
            1 if epsilon == SINGLE_EPSILON else 16
        )


def _widened(values: _Array) -> _Array:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def _came_from_single(values: _Array) -> bool:
    """Whether doubles hold what was computed in 32 bits, as `float(total)` does."""
    fits = np.array_equal(values.real.astype(np.float32), values.real, equal_nan=True)
    return fits and not np.array_equal(np.rint(values.real), values.real, equal_nan=True)


def _largest_change(base: _Array, perturbed: Sequence[_Array]) -> _Array:
    largest = np.zeros(base.shape)
    for each in perturbed:
        change = np.abs(each - base)
        largest = np.maximum(largest, np.where(np.isfinite(change), change, 0))
    return largest


def _mean_nearby(noise: _Array) -> _Array:
    """The least of the means along each long axis. A few runs may leave one element unmoved by chance."""
    means = [
        noise.mean(axis, keepdims=True) for axis, extent in enumerate(noise.shape) if extent >= _SHORTEST_LINE
    ]
    return np.min(np.broadcast_arrays(*means), axis=0) if means else np.asarray(noise.mean())
