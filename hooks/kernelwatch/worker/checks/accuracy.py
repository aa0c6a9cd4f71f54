"""The check that surrounds every timing: one input before it, another after it, and repeats of both."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.cases import TIME_PREFIX
from kernelwatch.model.checks import CheckResult, may_come_from_a_long_sum
from kernelwatch.model.errors import WrongResultError
from kernelwatch.model.plan import Checking
from kernelwatch.worker.arrays.dtypes import epsilon_of, is_exact
from kernelwatch.worker.checks import UNWATCHED, CallWatcher
from kernelwatch.worker.checks.derived_tolerance import DerivedTolerances
from kernelwatch.worker.checks.deviation import WORST_ERROR, Deviation
from kernelwatch.worker.checks.memoisation import is_memoising
from kernelwatch.worker.checks.reference_cache import ReferenceCache, References
from kernelwatch.worker.checks.references import (
    compute_references,
    flat_outputs,
    has_several_methods,
    outputs_of,
    scale_of_a_residue,
    taken_by,
    unchecked_outputs,
    unchecked_returned,
    wide_inputs,
)
from kernelwatch.worker.checks.repeats import Repeats, affordable
from kernelwatch.worker.checks.rounding import measured_terms
from kernelwatch.worker.checks.sampled import Sampled, known_values
from kernelwatch.worker.checks.summary import Summary
from kernelwatch.worker.checks.tf32 import hint_for
from kernelwatch.worker.checks.tolerances import tolerance_of

if TYPE_CHECKING:
    from kernelwatch.worker.base_class.benchmark import Benchmark


class AccuracyCheck:
    """Checks one timing method of a benchmark that has been set up. Its steps raise WrongResultError."""

    def __init__(
        self,
        benchmark: "Benchmark",
        method: str,
        params: Sequence[object],
        cache: ReferenceCache | None = None,
    ) -> None:
        self._benchmark, self._method, self._params, self._cache = benchmark, method, params, cache
        self._operands = benchmark._operands
        self._call = self._operands.returned.keeping(partial(getattr(benchmark, method), *params))
        device = f"{benchmark.device.kind}/{benchmark.variant}"
        self._tf32 = hint_for(device, benchmark._framework_for(device))
        self._error = self._call_seconds = 0.0
        self.epsilon = 0.0  # the least precise output's; 0 if all are exact
        self.repeats = Repeats(self._operands, self._judge_again)
        self._unchecked: list[str] = []
        self._notes: dict[str, None] = {}
        self._kept_references: dict[int, References] = {}  # for a kernel whose results vary
        self._derived: dict[int, DerivedTolerances] = {}  # by generation
        self._summary = Summary(self._operands.host_inputs, "; `rtol` checks each element by its own size")

    def first_input(self, watch: CallWatcher = UNWATCHED) -> None:
        """Call the kernel on poisoned outputs."""
        references = self._references(self._method)
        self.catch_up()
        self._operands.poison(references)
        self._error = self._call_and_judge(watch, references, "")
        self._unchecked = unchecked_outputs(
            self._benchmark, self._method, references, self._references, self._call_another
        )
        self._unchecked = [*self._unchecked, *unchecked_returned(self._benchmark, references)]

    def is_memoising(self) -> bool:
        """Whether the kernel must be timed on changing inputs, which `change_inputs` then gives it."""
        if not self._operands.host_inputs:
            return False
        memoises = is_memoising(self._operands, self._call_on_new_inputs)
        self.catch_up()
        return memoises

    def change_inputs(self) -> None:
        self._operands.load_unseen()
        self.catch_up()

    def warm_up(self, seconds: float, in_a_row: int) -> float:
        """Makes checked calls, which cost little as they double as warm-up. Returns the seconds taken."""
        started = time.perf_counter()
        fewest = 0 if self.repeats.follows_calls_of(self._call_seconds) else in_a_row
        for _ in affordable(fewest, seconds - self._call_seconds):
            self.repeats.poison()
            self._call_once()
            self.repeats.check()
        return time.perf_counter() - started

    def second_input(self, watch: CallWatcher = UNWATCHED) -> None:
        """Checks a second input. Outputs are not poisoned: a memoising kernel could notice and recompute."""
        self.end_the_timing()
        self._operands.load(1)
        references = self._references(self._method)
        self.catch_up()
        self._error = max(self._error, self._call_and_judge(watch, references, "on a second input, "))

    def end_the_timing(self) -> None:
        self._operands.require_intact()
        self.repeats.end_the_timing()

    def repeat(self, checking: Checking) -> None:
        """Checks several consecutive calls, alternating between the two inputs."""
        fewest, count = self.repeats.missing_from_a_row_of(checking.calls), None
        for count in affordable(fewest, checking.seconds - self._call_seconds):
            self._operands.load(count % 2)
            if count % 3 == 0:  # an element that both inputs agree on would otherwise never be stale
                self.repeats.poison()
            self._call_on_new_inputs()
        if count is not None:
            self._operands.require_intact()

    def result(self) -> CheckResult:
        result = self._summary.result(self._error, self.epsilon)
        result.notes += [f"no reference returns {name}, so it is unchecked" for name in self._unchecked]
        result.notes += self._notes
        result.output_checksums = self.repeats.checksums
        if any(map(may_come_from_a_long_sum, result.accuracies.values())):
            with suppress(Exception):  # the kernel may refuse the changed input
                result.terms = measured_terms(
                    self._operands.host_inputs, self.repeats.accepted, self._outputs_on
                )
        return result

    def catch_up(self, method: str | None = None) -> None:
        catch_up(self._benchmark, method or self._method)

    def _call_once(self, watch: CallWatcher = UNWATCHED) -> None:
        self._operands.restore()
        self._benchmark.device.sync()
        with watch:
            started = time.perf_counter()
            self._call()
            self._benchmark.device.sync()
            self._call_seconds = time.perf_counter() - started
        self.repeats.note_calls(1)

    def _call_on_new_inputs(self) -> float:
        self.catch_up()
        self._call_once()
        self.repeats.check()
        return self._call_seconds

    def _call_another(self, method: str) -> None:
        self.catch_up(method)
        getattr(self._benchmark, method)(*self._params)
        self._benchmark.device.sync()
        self._call_on_new_inputs()

    def _call_and_judge(self, watch: CallWatcher, references: References, context: str) -> float:
        self._call_once(watch)
        error = self._judge(references, context)
        self._accept(outputs_of(self._benchmark, references))
        return error

    def _accept(self, outputs: Iterable[str]) -> None:
        self._operands.require_intact()
        self.repeats.accept(outputs)
        self._summary.add_results(self.repeats.accepted)

    def _judge_again(self, context: str) -> None:
        if (generation := self._operands.generation) not in self._kept_references:
            # A reference may return one buffer every time.
            self._kept_references[generation] = deepcopy(self._references(self._method))
        self._judge(self._kept_references[generation], context)

    def _judge(self, references: References, context: str) -> float:
        benchmark, errors = self._benchmark, []
        results = {name: self._operands.read_result(name) for name in outputs_of(benchmark, references)}
        for name, result in results.items():
            if name not in self._operands.results and result.shape != references[name].shape:
                shapes = f"{result.shape}, and should have {references[name].shape}"
                raise WrongResultError(f"{context}{name} has the shape {shapes}", WORST_ERROR)
        if not results:
            raise ValueError("the reference names no output that is declared or returned")
        self._summary.add_references(references[name] for name in results)
        references = nearest_references(benchmark, results, references)
        # What another method returns is not known here.
        is_known = not has_several_methods(benchmark) or (
            self._operands.results and not self._operands.returned.names
        )
        known = {*self._operands.results, *results} if is_known else None
        for name, result in results.items():
            dtype, deviation = (
                judged_dtype(benchmark, name, result),
                Deviation(result, references[name], self._tf32),
            )
            deviation.raise_the_scale(scale_of_a_residue(name, references))
            stated = tolerance_of(benchmark, self._method, name, dtype, known)
            tolerance = stated or self._derived_tolerances().of(name, result.shape, deviation, dtype)
            errors.append(tolerance.judge(deviation, context + name))
            if not self.repeats.knows_this_input:  # the error must not depend on the number of repeats
                self._summary.add(name, deviation, stated)
                self._note_the_dtype(name, result.dtype)
        return max(errors)

    def _derived_tolerances(self) -> DerivedTolerances:
        if (generation := self._operands.generation) not in self._derived:
            compute = partial(compute_references, self._benchmark, self._method)
            self._derived[generation] = DerivedTolerances(self._operands.host_inputs, compute)
        return self._derived[generation]

    def _note_the_dtype(self, name: str, dtype: np.dtype[Any]) -> None:
        if is_exact(dtype):
            return
        self.epsilon, of_the_case = max(self.epsilon, epsilon_of(dtype)), self._benchmark.dtype
        is_narrower = not is_exact(of_the_case) and epsilon_of(dtype) > epsilon_of(of_the_case)
        if is_narrower and name not in self._operands.results:
            self._notes[f"{name} is returned as {dtype}, and judged in that dtype"] = None

    def _outputs_on(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        self._operands.load_values(inputs)
        self.catch_up()
        self._call_once()
        return self._operands.copies(self.repeats.outputs)

    def _references(self, method: str) -> References:
        is_own = method == self._method
        compute = self._compute_references if is_own else partial(compute_references, self._benchmark, method)
        if self._cache is None:
            return compute()
        # The key leaves out the device, so that variants share a reference.
        name = repr((type(self._benchmark), method, self._params[1:]))
        return self._cache.get(name, self._operands.host_inputs, compute)

    def _compute_references(self) -> References:
        return compute_references(self._benchmark, self._method)


def catch_up(benchmark: "Benchmark", method: str) -> None:
    """Reruns `before_NAME`, and the forward pass of a backward case, which new inputs make stale."""
    if before := getattr(benchmark, f"before_{method.removeprefix(TIME_PREFIX)}", None):
        before()
    if benchmark._backward:
        benchmark._backward.run_forward()


def judged_dtype(benchmark: "Benchmark", name: str, result: NDArray[Any]) -> np.dtype[Any]:
    """The dtype in which an output is judged. A Python float or complex is judged in the case's."""
    operands = benchmark._operands
    if name in operands.results or is_exact(benchmark.dtype) or is_exact(result.dtype):
        return result.dtype
    return benchmark.dtype if type(operands.returned[name]) in (float, complex) else result.dtype


def nearest_references(
    benchmark: "Benchmark",
    results: dict[str, NDArray[Any]],
    references: References,
    inputs: Mapping[str, NDArray[Any]] | None = None,
) -> References:
    """Where several results are right, the one nearest to the kernel's. `inputs` default to those loaded."""
    nearest = getattr(benchmark, "nearest_reference", None)
    if not nearest or not all(_may_be_right(results[name], references[name]) for name in results):
        return references
    inputs = wide_inputs(benchmark) if inputs is None else inputs
    hook = partial(nearest, results, references)
    chosen = hook(**benchmark._operands.trees.nested(inputs, taken_by(hook)))
    return {**references, **flat_outputs(chosen, lambda name, _: name in references)}


def _may_be_right(result: NDArray[Any], reference: NDArray[Any] | Sampled) -> bool:
    """Whether to ask `nearest_reference`: not if the result has NaN or inf and the reference has none."""
    values = known_values(reference)
    return bool(np.isfinite(result).all() or not np.isfinite(values).all())
