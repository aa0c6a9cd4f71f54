"""How far a result is from its reference."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.errors import WrongResultError
from kernelwatch.worker.arrays.dtypes import INTEGER_POISON_BYTE, in_double
from kernelwatch.worker.checks.mistakes import describe
from kernelwatch.worker.checks.sampled import Sampled
from kernelwatch.worker.checks.tf32 import USUAL, Hint

# Stands for an infinite error. One infinity in a series makes asv's step detector exhaust the memory.
WORST_ERROR = 1e30
_BLOCK = 2**15  # elements compared at once: the float64 temporaries stay in the cache

Allowance = Callable[[NDArray[Any], float], Any]  # (magnitudes, the largest) -> each element's allowed error


class Deviation:
    """A result against its reference. `actual` and `expected` are flat, with matching NaN and inf zeroed."""

    def __init__(
        self, result: NDArray[Any], reference: NDArray[Any] | Sampled, tf32: Hint | None = USUAL
    ) -> None:
        if result.shape != reference.shape:
            raise ValueError(f"the reference has shape {reference.shape} and the result {result.shape}")
        self.dtype, self._reference, self._tf32 = result.dtype, reference, tf32
        if isinstance(reference, Sampled):
            self.actual, self.expected = result[reference.index], reference.values
        else:
            self.actual, self.expected = result.reshape(-1), reference.reshape(-1)
        self.scale = 0.0  # the largest finite magnitude of the reference
        # The error is the largest difference, over the scale.
        self.error, self.detail = self._not_numbers(result) or self._largest_difference()

    def require_within(self, allowed: float, name: str, allowance: Allowance | None = None) -> float:
        if self.error > allowed or self.error == WORST_ERROR:
            size = "" if self.error == WORST_ERROR else f" (error {self.error:.2g}, tolerance {allowed:.2g})"
            mistakes = partial(self.mistakes, name, allowance or (lambda _, scale: allowed * scale))
            raise WrongResultError(f"{name} is wrong: {self.detail}{size}{self.hint()}", self.error, mistakes)
        return self.error

    def raise_the_scale(self, scale: float) -> None:
        """Makes the error relative to this magnitude, if the reference's own is smaller."""
        if scale > self.scale and np.isfinite(self.actual).all() and np.isfinite(self.expected).all():
            largest = max((float(differences.max()) for _, differences, _ in self.blocks()), default=0.0)
            self.scale, self.error = scale, min(largest / scale, WORST_ERROR)

    def hint(self) -> str:
        return self._tf32.text_for(self.actual, self.expected, self.error) if self._tf32 else ""

    def mistakes(self, name: str, allowance: Allowance) -> str:
        magnitudes = np.abs(wide := in_double(self.expected))
        with np.errstate(all="ignore"):
            allowed = allowance(magnitudes, float(magnitudes[np.isfinite(magnitudes)].max(initial=0)))
            is_wrong = ~(np.abs(in_double(self.actual) - wide) <= allowed)
        is_wrong &= ~_same_non_numbers(self.actual, self.expected)
        name = name.rpartition(", ")[2]  # drops a prefix such as "on a second input, "
        if isinstance(self._reference, Sampled):
            return describe(name, self.actual, self.expected, is_wrong, tuple(self._reference.index))
        shape = self._reference.shape
        return describe(
            name, self.actual.reshape(shape), self.expected.reshape(shape), is_wrong.reshape(shape)
        )

    def blocks(self) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
        """Each block's start, its differences and its expected magnitudes."""
        integers = self.actual.dtype.kind in "iu" and self.expected.dtype.kind in "iu"
        for start in range(0, self.actual.size, _BLOCK):
            got, true = self.actual[start : start + _BLOCK], self.expected[start : start + _BLOCK]
            with np.errstate(over="ignore"):
                differences = np.abs(in_double(got) - (wide := in_double(true)))
            if integers:  # float64 cannot tell large neighbours apart
                differences = np.maximum(differences, got != true)
            yield start, differences, np.abs(wide)

    def element(self, flat: int) -> str:
        if isinstance(self._reference, Sampled):
            where = [int(axis[flat]) for axis in self._reference.index]
        else:
            where = _position(flat, self._reference.shape)
        return f"{self.actual[flat]!s} at {where} should be {self.expected[flat]!s}"

    def _not_numbers(self, result: NDArray[Any]) -> tuple[float, str] | None:
        """The error and its detail if a NaN or infinity differs from the reference's, and otherwise None."""
        is_bool = result.dtype.kind == "b"  # a poisoned bool reads as True, so its bytes are compared
        sound = result.view(np.uint8) != INTEGER_POISON_BYTE if is_bool else np.isfinite(result)
        if sound.all() and np.isfinite(self.expected).all():
            return None
        matches = _same_non_numbers(self.actual, self.expected)
        if (missing := ~np.isfinite(self.expected) & ~matches).any():
            return WORST_ERROR, self.element(int(missing.argmax()))
        unsound = ~sound
        if isinstance(self._reference, Sampled):  # any non-finite value of a sample is allowed elsewhere
            kinds = in_double(self.actual[matches])
            unsound[unsound] = ~_is_among(in_double(result[unsound]), kinds)
            unsound[self._reference.index] = ~sound[self._reference.index] & ~matches
        else:
            unsound &= ~matches.reshape(result.shape)
        if unsound.any():
            share, first = f"{np.count_nonzero(unsound)} of {result.size}", int(unsound.argmax())
            where = _position(first, result.shape)
            return WORST_ERROR, f"{share} elements unwritten or not finite, first at {where}"
        self.actual, self.expected = self.actual.copy(), self.expected.copy()
        self.actual[matches] = self.expected[matches] = 0
        return None

    def _largest_difference(self) -> tuple[float, str]:
        largest, worst = 0.0, 0
        for start, differences, magnitudes in self.blocks():
            self.scale, position = max(self.scale, float(magnitudes.max())), int(differences.argmax())
            if differences[position] > largest:
                largest, worst = float(differences[position]), start + position
        if largest == 0:
            return 0.0, "exact"
        return min(largest / self.scale, WORST_ERROR) if self.scale else WORST_ERROR, self.element(worst)


def _same_non_numbers(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.bool_]:
    """Where both are NaN or the same infinity. A reference that overflows the result's dtype is infinite."""
    with np.errstate(over="ignore", invalid="ignore"):
        overflows = np.isinf(actual) & (actual == expected.astype(actual.dtype))
    return np.asarray(overflows | (np.isnan(actual) & np.isnan(expected)))


def _is_among(values: NDArray[Any], kinds: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(np.isin(values, np.unique(kinds)) | (np.isnan(values) & np.isnan(kinds).any()))


def _position(flat: int, shape: tuple[int, ...]) -> list[int]:
    return [int(index) for index in np.unravel_index(flat, shape)]
