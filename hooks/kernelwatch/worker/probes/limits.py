"""How far one output may be from the truth on a probe.

A right kernel gives the true result of slightly different inputs, in whichever order it rounds. So the limit
is what perturbing the inputs does to the truth, with some room for the kernel's own sums.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double, is_exact, largest_in, limits_of
from kernelwatch.worker.checks.rounding import accumulator_epsilon, room_for_sums

_USUAL_QUANTILE = 0.9  # of the noise. The largest would let one flipped comparison excuse every element
_ILL_POSED_SHARE = 0.25  # with this much noise in the truth, only errors beyond all of that noise count
_FEWEST_FOR_A_MEAN = 16


def perturbation_for(dtype: np.dtype[Any]) -> float:
    """In epsilons. A narrow format has no digits to spare, and its kernels compute in float32."""
    epsilon = epsilon_of(dtype)
    return 2 if epsilon > 1e-5 else 32 if epsilon > 1e-10 else 1024


def relative_floor(dtype: np.dtype[Any], terms: int, is_hard: bool) -> float:
    """The error that always passes, relative to the output's largest value.

    Hard values are there to find gross errors, so half of the digits may go. Equal terms all round the same
    way, so the error of their sum grows with their number, and not with its root.
    """
    if is_exact(dtype):
        return 0.0
    if is_hard:
        return max(math.sqrt(epsilon_of(dtype)), terms * accumulator_epsilon(dtype) / 2)
    return epsilon_of(dtype) + room_for_sums(dtype, terms)


def unwritten_elements(values: Host) -> NDArray[np.bool_]:
    """The floats that still hold the bytes that new memory is filled with. No operation gives that NaN."""
    if is_exact(values.dtype):
        return np.zeros(values.shape, bool)
    as_bytes = np.ravel(values).view(np.uint8).reshape(*values.shape, values.itemsize)
    return (
        np.asarray(np.isnan(values) & (as_bytes == 0xFF).all(-1))
        if np.isnan(values).any()
        else np.zeros(values.shape, bool)
    )


@dataclass
class ErrorLimit:
    """The arrays are in double precision, unless they hold integers."""

    truth: Host
    dtype: np.dtype[Any]
    floor: float
    least_scale: float = 0.0  # an output that is near zero is held to this size, and not to its own
    least_error: float = 0.0  # absolute
    _noise: Host = field(init=False)
    _squares: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._noise, self._is_unwritten = np.zeros(self.truth.shape), unwritten_elements(self.truth)
        if not is_exact(self.dtype):
            with np.errstate(over="ignore", invalid="ignore"):
                rounded = in_double(self.truth.astype(self.dtype)) if self.dtype.kind != "c" else self.truth
            self.truth = np.where(np.isinf(rounded), rounded, in_double(self.truth))
            self.least_error = max(self.least_error, float(limits_of(self.dtype).smallest_subnormal))
        self._is_finite = np.isfinite(self.truth)

    @property
    def draws(self) -> int:
        return len(self._squares)

    @property
    def scale(self) -> float:
        return float(np.abs(in_double(self.truth[self._is_finite])).max(initial=self.least_scale))

    def add_noise(self, other: Host) -> None:
        """`other` is the truth for perturbed inputs."""
        distances = self.distances(other if other.shape == self.truth.shape else self.truth)
        self._noise = np.maximum(self._noise, distances)
        self._squares.append(_mean_square(distances))

    def distances(self, values: Host) -> Host:
        """Infinite where only one is a number. Where the truth is NaN, an infinity is as good."""
        with np.errstate(all="ignore"):
            distances = np.abs(in_double(values) - in_double(self.truth))
        if is_exact(values.dtype) and is_exact(
            self.truth.dtype
        ):  # float64 cannot tell large neighbours apart
            return np.asarray(np.maximum(distances, values != self.truth))
        is_undefined = np.isnan(self.truth) | (np.iscomplexobj(self.truth) & ~self._is_finite)
        is_same = (values == self.truth) | (is_undefined & ~np.isfinite(values)) | self._is_unwritten
        return np.where(is_same, 0.0, np.where(np.isnan(distances), np.inf, distances))

    def wrong_elements(self, values: Host, room: Any = 0.0) -> NDArray[np.bool_]:
        """`room` is a further error that each element is allowed."""
        distances = self.distances(values)
        if is_exact(self.dtype):
            # An index that a perturbation moves may move as far as any does. A count moves only a little.
            return np.asarray(distances > np.where(self._noise > 0, 2 * self._noise.max(initial=0), 0))
        scale, noise = self.scale, self._noise[np.isfinite(self._noise)]
        typical = math.sqrt(_mean_square(np.abs(self.truth)))
        typical_noise = math.sqrt(float(np.mean(self._squares or [0.0])))
        if typical_noise > _ILL_POSED_SHARE * typical:
            usual = 4 * float(noise.max(initial=0))
        else:
            usual = float(np.quantile(noise, _USUAL_QUANTILE)) if noise.size and self._squares else 0.0
        fixed = self.least_error + room
        with np.errstate(over="ignore"):
            is_wrong = distances > 2 * self._noise + usual + self.floor * scale + fixed
            # A small error in most elements stays within the limit of each, but shows in their mean.
            allowed = 2 * typical_noise + self.floor * max(typical, self.least_scale) + float(np.mean(fixed))
        if (
            is_wrong.any()
            or distances.size < _FEWEST_FOR_A_MEAN
            or math.sqrt(_mean_square(distances)) <= allowed
        ):
            return np.asarray(is_wrong)
        return np.asarray(distances > allowed)


def is_nearer(head: Mapping[str, Host], base: Mapping[str, Host], truth: Mapping[str, Host]) -> bool:
    """Whether base has more error than rounding leaves, and head at most half of it wherever that is so."""
    has_gained = False
    for name, values in base.items():
        if head.keys() != base.keys() or not head[name].shape == values.shape == truth[name].shape:
            return False
        limit = ErrorLimit(truth[name], values.dtype, relative_floor(values.dtype, 1, is_hard=False))
        before, rounding = largest_in(limit.distances(values)), limit.floor * limit.scale
        if not limit.distances(head[name]).max(initial=0) <= max(before / 2, rounding):
            return False
        has_gained |= before > 2 * rounding
    return has_gained


def _mean_square(magnitudes: Host) -> float:
    finite = magnitudes[np.isfinite(magnitudes)].astype(np.longdouble)  # the squares may exceed float64
    return min(float(np.mean(finite * finite)), float(np.finfo(float).max)) if finite.size else 0.0
