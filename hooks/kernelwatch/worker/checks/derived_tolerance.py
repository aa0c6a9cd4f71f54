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
from kernelwatch.worker.checks.sampled import known_values
from kernelwatch.worker.checks.tolerances import Tolerance

# A reference that is further off than this in the case's dtype says nothing about a kernel. NumPy's sum of
# bfloat16 is one: it stops growing at 256 times its terms.
_LARGEST_NARROW_ERROR = 0.05
_ROOM_FOR_A_RESIDUE = 4  # epsilons, for an output whose terms cancel exactly in the reference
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
            narrow = [
                each
                for each in self._errors(name, self._narrow, deviation.scale)
                if each < _LARGEST_NARROW_ERROR
            ]
            limit += 2 * max([0.0, *narrow, *self._errors(name, self._perturbed, deviation.scale)])
            if deviation.scale > 2 * np.abs(in_double(deviation.expected)).max():  # it is judged by its terms
                limit += _ROOM_FOR_A_RESIDUE * epsilon_of(dtype)
            if limit >= _LOOSEST and deviation.error <= limit:
                raise BadInputError(
                    f"no limit can tell a right {name} from a wrong one: rounding in {dtype} alone may "
                    f"change it by {min(limit, 1):.0%}; draw other inputs, or state `atol`"
                )
        return Tolerance(limit)

    def _errors(self, name: str, others: list[References], scale: float) -> list[float]:
        """How far each of the other references is from the true one, relative to `scale`."""
        true = in_double(known_values(self._exact[name]))
        alike = (
            each
            for each in (known_values(other[name]) for other in others if name in other)
            if each.shape == true.shape
        )
        with np.errstate(all="ignore"):
            distances = [np.abs(in_double(each) - true) for each in alike]
        return [float(each[np.isfinite(each)].max(initial=0)) / scale for each in distances]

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
