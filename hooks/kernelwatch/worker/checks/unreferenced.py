"""The check of a class that has no reference. The gate compares its results with base's."""

import inspect
import math
from difflib import get_close_matches
from typing import Any

from kernelwatch.model.checks import CheckResult
from kernelwatch.model.errors import BadInputError, WrongResultError
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import epsilon_of, is_exact, same_bits
from kernelwatch.worker.checks import UNWATCHED, CallWatcher
from kernelwatch.worker.checks.accuracy import AccuracyCheck
from kernelwatch.worker.checks.deviation import WORST_ERROR, Deviation
from kernelwatch.worker.checks.references import has_reference, has_several_methods
from kernelwatch.worker.seeding import FOR_A_CALL, seed_generators

_MISSPELT = 0.88  # the likeness of a name with one letter wrong
_NO_REFERENCE = "it has no reference, so only the gate checks its result, against base's"
_RANDOM = "its result varies from call to call whatever the seed, so only a gross change of it can show"
_NO_OUTPUT = "has no output to check; return its result, or declare it with self.output or self.inout"


class UnreferencedCheck(AccuracyCheck):
    """Guards the inputs and the bounds, and notes how far the results of repeated calls vary."""

    _variation, _is_random = 0.0, False

    def first_input(self, watch: CallWatcher = UNWATCHED) -> None:
        operands = self._operands
        operands.poison(operands.results)
        seed_generators(FOR_A_CALL)
        self.catch_up()
        before = operands.copies(operands.results)  # some are other methods' outputs, which this one may read
        self._call_once(watch)
        self._outputs = [
            name
            for name in operands.output_names()
            if name not in before
            or name in operands.host_inputs
            or not same_bits(before[name], operands.read(name))
        ]
        if not self._outputs and operands.results and not has_several_methods(self._benchmark):
            raise WrongResultError(f"the kernel does not write {next(iter(operands.results))}", WORST_ERROR)
        if not self._outputs:
            raise BadInputError(f"{type(self._benchmark).__name__}.{self._method} {_NO_OUTPUT}")
        self._notes |= {f"{each} is no tree, so it is unchecked": None for each in operands.returned.opaque}
        self._accept(self._outputs)

    def second_input(self, watch: CallWatcher = UNWATCHED) -> None:
        self.end_the_timing()
        self._operands.load(1)
        self._seeded_call(watch)
        self._accept(self._outputs)
        self._seeded_call(UNWATCHED)
        self._is_random = self._latest_variation() > 1

    def result(self) -> CheckResult:
        result = super().result()
        result.error, result.variation, result.is_random = None, self._variation, self._is_random
        result.notes.append(_NO_REFERENCE)
        result.notes += [_RANDOM] if self._is_random else []
        return result

    def _seeded_call(self, watch: CallWatcher) -> None:
        seed_generators(FOR_A_CALL)
        self.catch_up()
        self._call_once(watch)

    def _judge_again(self, context: str) -> None:
        self._latest_variation()

    def _latest_variation(self) -> float:
        accepted = self.repeats.accepted.items()
        latest = max(
            (variation_between(first, self._operands.read(name)) for name, first in accepted), default=0
        )
        self._variation = max(self._variation, latest)
        return latest


def check_for(benchmark: Any, method: str, *arguments: Any) -> AccuracyCheck:
    if has_reference(benchmark, method):
        return AccuracyCheck(benchmark, method, *arguments)
    methods = [name for name, _ in inspect.getmembers(type(benchmark), inspect.isfunction) if "_" not in name]
    for name in get_close_matches("reference", methods, cutoff=_MISSPELT):
        raise BadInputError(f"{type(benchmark).__name__} has no `reference`, but has `{name}`; rename that")
    return UnreferencedCheck(benchmark, method, *arguments)


def variation_between(first: Host, second: Host) -> float:
    """How far two results of one kernel lie apart, in units of the most that atomic additions may explain."""
    error = Deviation(second, first, None).error if second.shape == first.shape else WORST_ERROR
    return (
        WORST_ERROR
        if error and is_exact(first.dtype)
        else error and error / math.sqrt(epsilon_of(first.dtype))
    )
