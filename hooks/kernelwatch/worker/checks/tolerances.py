"""What a timing class allows each of its outputs."""

import math
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.cases import TIME_PREFIX
from kernelwatch.model.errors import WrongResultError
from kernelwatch.worker.arrays.dtypes import epsilon_of, is_exact, limits_of
from kernelwatch.worker.arrays.trees import is_within
from kernelwatch.worker.checks.deviation import Deviation

# Epsilons: room for a sum of ten thousand terms in another order.
ROOM_FOR_A_SUM = 100
_ROOM_FOR_ROUNDING = 16  # for a narrow output, whose sums are taken in the wider dtype of its case


class Tolerance(NamedTuple):
    """An error must be within both `of_largest * max(abs(reference))` and `atol + rtol * abs(reference)`."""

    of_largest: float
    rtol: float = 0.0
    atol: float = math.inf

    def allowance(self, magnitudes: NDArray[Any], scale: float) -> NDArray[Any]:
        by_norm = self.of_largest * scale if math.isfinite(self.of_largest) else math.inf
        return np.asarray(np.minimum(by_norm, self.atol + self.rtol * magnitudes))

    def judge(self, deviation: Deviation, name: str) -> float:
        """Returns the error, or raises WrongResultError if it exceeds the tolerance."""
        deviation.require_within(self.of_largest, name, self.allowance)
        if math.isfinite(self.atol):
            underflow = float(limits_of(deviation.dtype).smallest_subnormal)  # no dtype resolves less
            for start, differences, magnitudes in deviation.blocks():
                excess = differences - np.maximum(self.atol + self.rtol * magnitudes, underflow)
                if excess[worst := int(excess.argmax())] > 0:
                    rule = f"rtol {self.rtol:g}, atol {self.atol:g}"
                    reason = f"{name} is wrong: {deviation.element(start + worst)} ({rule}){deviation.hint()}"
                    raise WrongResultError(
                        reason, deviation.error, partial(deviation.mistakes, name, self.allowance)
                    )
        return deviation.error


def tolerance_of(
    benchmark: Any, method: str, output: str, dtype: np.dtype[Any], outputs: Collection[str] | None
) -> Tolerance | None:
    """The tolerance that the class states for this output, if any."""
    if is_exact(dtype):
        return Tolerance(0.0)
    stated = {name: _member(benchmark, name, method, outputs) for name in ("tolerance", "rtol", "atol")}
    epsilons, rtol, atol = (
        _entry_for(output, each) if isinstance(each, Mapping) else each for each in stated.values()
    )
    if epsilons is None and rtol is None and atol is None:
        return None
    of_largest = math.inf
    if epsilons is not None:
        is_its_own = isinstance(stated["tolerance"], Mapping) or is_exact(benchmark.dtype)
        chosen_for = dtype if is_its_own else benchmark.dtype
        of_largest = _below_one(_carried(epsilons, epsilon_of(chosen_for), epsilon_of(dtype)), "a tolerance")
    if rtol is None and atol is None:
        return Tolerance(of_largest)
    if not 0 <= (atol or 0) < math.inf:
        raise ValueError(f"atol is {atol}; it must be finite and not negative")
    return Tolerance(of_largest, _below_one(rtol or 0, "an rtol"), float(atol or 0))


def _carried(epsilons: float, of_the_case: float, of_the_output: float) -> float:
    """Converts a tolerance in the case's epsilons to a relative one for an output of another dtype."""
    meant, in_its_epsilons = epsilons * of_the_case, epsilons * of_the_output
    if of_the_output <= of_the_case:  # a wider output's sums need more epsilons than a narrow one's rounding
        return max(in_its_epsilons, min(meant, ROOM_FOR_A_SUM * of_the_output))
    if meant >= of_the_output / 4:  # it was made large enough for this output's rounding
        return meant
    return min(in_its_epsilons, _ROOM_FOR_ROUNDING * of_the_output)


def _member(benchmark: Any, name: str, method: str, outputs: Collection[str] | None) -> Any:
    stated = getattr(benchmark, f"{name}_{method.removeprefix(TIME_PREFIX)}", getattr(benchmark, name, None))
    for key in stated if outputs and isinstance(stated, Mapping) else ():
        if not any(is_within(output, key) for output in outputs or ()):
            raise ValueError(f"{name} names {key!r}, but the outputs are {sorted(outputs or ())}")
    return stated


def _entry_for(output: str, limits: Mapping[str, Any]) -> Any:
    """The output's own entry, or else that of the smallest tree around it."""
    return limits.get(max((key for key in limits if is_within(output, key)), key=len, default=output))


def _below_one(share: float, what: str) -> float:
    if share < 0:
        raise ValueError(f"{what} cannot be negative")
    if not share < 1:
        raise ValueError(f"{what} of {share:g} times the result would let zeros pass")
    return float(share)
