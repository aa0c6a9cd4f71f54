"""The tolerance of an output whose class states none. It follows from what rounding does to the reference."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from kernelwatch.model.errors import BadInputError
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double
from kernelwatch.worker.checks.deviation import WORST_ERROR, Deviation
from kernelwatch.worker.checks.reference_cache import References
from kernelwatch.worker.checks.rounding import most_terms, perturbed, room_for_sums
from kernelwatch.worker.checks.sampled import Sampled
from kernelwatch.worker.checks.tolerances import Tolerance

# A reference that is further off than this in the case's dtype says nothing about a kernel. NumPy's sum of
# bfloat16 is one: it stops growing at 256 times its terms.
_LARGEST_NARROW_ERROR = 0.05
_LOOSEST = 0.5  # beyond this, a kernel that did half of its work might pass
_PERTURBATIONS = 0, 2, 4  # an odd draw would only mirror the one before it


class DerivedTolerances:
    """Derives the tolerances on one input. Further references are computed only if a kernel needs room."""

    def __init__(self, inputs: Mapping[str, Host], compute: Callable[[Any], References]) -> None:
        """`compute` gives the references for other inputs in their own dtypes, or for None the usual ones."""
        self._inputs, self._compute = inputs, compute

    def of(self, name: str, shape: tuple[int, ...], deviation: Deviation, dtype: np.dtype[Any]) -> Tolerance:
        terms = most_terms(self._inputs, math.prod(shape))
        limit = epsilon_of(dtype) + room_for_sums(dtype, terms)
        if limit < deviation.error < WORST_ERROR:
            narrow = [each for each in self._errors(name, self._narrow) if each < _LARGEST_NARROW_ERROR]
            limit += 2 * max([0.0, *narrow, *self._errors(name, self._perturbed)])
            if limit >= _LOOSEST and deviation.error <= limit:
                raise BadInputError(
                    f"no limit can tell a right {name} from a wrong one: rounding in {dtype} alone may "
                    f"change it by {min(limit, 1):.0%}; draw other inputs, or state `atol`"
                )
        return Tolerance(limit)

    def _errors(self, name: str, others: list[References]) -> list[float]:
        """How far each of the other references is from the true one, relative to its largest value."""
        true = in_double(_values_of(self._exact[name]))
        errors = []
        for other in (in_double(_values_of(each[name])) for each in others if name in each):
            if other.shape == true.shape and (counts := np.isfinite(true) & np.isfinite(other)).any():
                largest = float(np.abs(other[counts] - true[counts]).max())
                errors.append(largest / (float(np.abs(true[counts]).max()) or math.ulp(0)))
        return errors

    @cached_property
    def _exact(self) -> References:
        """Not the nearest of several right results, since the others are not either."""
        return deepcopy(self._compute(None))

    @cached_property
    def _narrow(self) -> list[References]:
        """The reference as computed in the case's dtype, if its operations exist in that."""
        with suppress(Exception), np.errstate(all="ignore"):
            return [deepcopy(self._compute(self._inputs))]
        return []

    @cached_property
    def _perturbed(self) -> list[References]:
        """The reference on inputs that are one rounding away. In float64 only this shows its own error."""
        with suppress(Exception):
            return [
                deepcopy(self._compute(perturbed(self._inputs, lambda _: 1, draw))) for draw in _PERTURBATIONS
            ]
        return []


def _values_of(reference: Host | Sampled) -> Host:
    return reference.values if isinstance(reference, Sampled) else reference
