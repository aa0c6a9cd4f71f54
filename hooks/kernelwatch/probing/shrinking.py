"""Making a failing probe small, and naming it in a sentence."""

import time
from collections.abc import Callable

from kernelwatch.model.probes import SIZES, FailedProbe, Judgement, Probe
from kernelwatch.probing.sizes import dimensions_of, with_dimension

_SECONDS = 6.0  # after which the smallest so far is named
_SMALL_DIMENSIONS = [1, 2, 3, *(2**power + 1 for power in range(2, 20))]
_DIVISORS = 16, 4, 2


class Shrinker:
    def __init__(self, try_one: Callable[[Probe], Judgement], probe: Probe, judgement: Judgement) -> None:
        self._try_one, self._probe, self._deadline = try_one, probe, time.monotonic() + _SECONDS
        self._judgements = {probe.size: judgement}

    def named(self, right_size: str) -> FailedProbe:
        """`right_size` is one at which the kernel is right on ordinary values."""
        probe = self._probe
        if probe.kind != SIZES:
            size = probe.size if self._judgements[probe.size].is_costly else self._smallest(probe.size)
            at = f" at {size}" if size else ""
            return FailedProbe(probe.kind, f"wrong{at} where {probe.condition}: {self._reason(size)}")
        wrong, right = self._at_a_boundary(right_size)
        text = f"wrong at {wrong} and right at {right}: {self._reason(wrong)}"
        smallest = min(
            filter(self._is_wrong, list(self._judgements)), key=lambda size: sum(dimensions_of(size))
        )
        return FailedProbe(
            SIZES, text if smallest == wrong else f"{text}; the smallest that fails is {smallest}"
        )

    def _smallest(self, size: str) -> str:
        for divisor in _DIVISORS:
            for axis in range(len(dimensions_of(size))):
                while (dimension := dimensions_of(size)[axis] // divisor) >= 2:
                    if not self._is_wrong(smaller := with_dimension(size, axis, dimension)):
                        break
                    size = smaller
        return size

    def _at_a_boundary(self, right_size: str) -> tuple[str, str]:
        """The smallest wrong size that is one above a right one. Such a pair shows the edge of a block."""
        size, usual = self._probe.size, dimensions_of(right_size)
        for axis, dimension in enumerate(usual):  # leaves only the dimensions that matter
            reset = with_dimension(size, axis, dimension)
            if (
                reset != right_size
                and sum(dimensions_of(reset)) < 2 * sum(dimensions_of(size))
                and self._is_wrong(reset)
            ):
                size = reset
        dimensions = dimensions_of(size)
        axis = max(
            range(len(usual)), key=lambda at: (dimensions[at] > usual[at], dimensions[at] != usual[at])
        )
        candidates = [*(each for each in _SMALL_DIMENSIONS if each < dimensions[axis]), dimensions[axis]]
        for dimension in candidates:
            wrong, below = (with_dimension(size, axis, each) for each in (dimension, dimension - 1))
            if self._is_wrong(wrong) and dimension > 1 and self._outcome(below) == "right":
                return wrong, below
        sizes = (with_dimension(size, axis, each) for each in candidates)
        smallest = next(each for each in sizes if self._is_wrong(each))
        above = with_dimension(smallest, axis, dimensions_of(smallest)[axis] + 1)
        return smallest, above if self._outcome(above) == "right" else right_size

    def _is_wrong(self, size: str) -> bool:
        return self._outcome(size) == "wrong"

    def _outcome(self, size: str) -> str | None:
        if size not in self._judgements and time.monotonic() < self._deadline:
            self._judgements[size] = self._try_one(self._probe._replace(size=size))
        return self._judgements[size].outcome if size in self._judgements else None

    def _reason(self, size: str) -> str:
        return self._judgements[size].reason
