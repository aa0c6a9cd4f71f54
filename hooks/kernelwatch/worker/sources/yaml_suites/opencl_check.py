"""The check of a kernel whose file does not say which arrays are its outputs."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.checks import CheckResult
from kernelwatch.model.errors import WrongResultError
from kernelwatch.model.plan import Checking
from kernelwatch.suites.opencl.expansion import LaunchSpec
from kernelwatch.suites.opencl.sources import reference_of
from kernelwatch.worker.arrays.dtypes import same_bits
from kernelwatch.worker.checks import UNWATCHED, CallWatcher
from kernelwatch.worker.checks.deviation import WORST_ERROR, Deviation
from kernelwatch.worker.checks.repeats import affordable
from kernelwatch.worker.checks.summary import Summary
from kernelwatch.worker.checks.tolerances import ROOM_FOR_A_SUM, Tolerance
from kernelwatch.worker.checks.unreferenced import variation_between

if TYPE_CHECKING:
    from kernelwatch.worker.sources.yaml_suites.opencl_class import OpenClKernel

_LOOSEST_DEFAULT = 0.01  # which only half precision reaches


class KernelCheck:
    """Checks against the reference if there is one, and else leaves the outputs for the gate to compare."""

    repeats = None  # a sample's launches may accumulate into the outputs, so those cannot be validated

    def __init__(self, benchmark: "OpenClKernel", *_: object) -> None:
        self._benchmark, self._spec = benchmark, benchmark.spec
        self._reference = reference_of(benchmark.spec)
        self._written: set[int] = set()
        self._error = self._epsilon = self._variation = 0.0
        self._summary = Summary({str(at): each for at, each in benchmark.values.items()})
        self._latest: dict[int, NDArray[Any]] = {}  # the arrays after the last launch that passed

    def first_input(self, watch: CallWatcher = UNWATCHED) -> None:
        self._error = self._check(watch, "")
        self._benchmark.restore_before_samples(self._written)

    def second_input(self, watch: CallWatcher = UNWATCHED) -> None:
        """Checks other values. Outputs start as they did the first time, since the kernel may add to them."""
        self._benchmark._operands.require_intact()
        self._benchmark.load(generation=1, constant=self._written)
        self._error = max(self._error, self._check(watch, "on a second input, "))

    def repeat(self, checking: Checking) -> None:
        """Relaunches from restored arrays to expose races. Only a result that differs needs the reference."""
        if self._reference:
            self._benchmark.restore_before_samples(self._written)
            for _ in affordable(checking.calls, checking.seconds):
                self._benchmark.restore()
                results = self._launch()
                if not all(same_bits(results[at], each) for at, each in self._latest.items()):
                    self._judge_all(results, "on a repeated launch, ", sums_up=False)

    def result(self) -> CheckResult:
        result = self._summary.result(self._error if self._reference else None, self._epsilon)
        result.variation, result.is_random = self._variation, self._variation > 1
        return result

    def _check(self, watch: CallWatcher, context: str) -> float:
        results = self._launch(watch)
        changed = self._benchmark.changed(results)
        self._written |= changed
        self._latest = results
        if self._reference:
            return self._judge_all(results, context, sums_up=True)
        self._sum_up(results, self._written)
        self._benchmark.restore_before_samples(changed)
        self._benchmark.restore()
        again = self._launch()  # which shows whether the results repeat, as atomics may prevent
        self._variation = max(
            [self._variation, *(variation_between(results[at], again[at]) for at in changed)]
        )
        return 0.0

    def _sum_up(self, results: Mapping[int, NDArray[Any]], positions: Iterable[int]) -> None:
        self._summary.add_results({name_of(self._spec, at): results[at] for at in sorted(positions)})

    def _judge_all(self, results: Mapping[int, NDArray[Any]], context: str, sums_up: bool) -> float:
        expected = expected_arrays(self._spec, self._benchmark.values)
        self._written |= set(expected)
        for position in self._benchmark.changed(results) - set(expected):
            name = self._spec.labels[position]
            raise WrongResultError(f"{context}the kernel changed its input {name}", WORST_ERROR)
        outputs = {at: each for at, each in expected.items() if each is not None}
        if sums_up:
            self._summary.add_references(outputs.values())
            self._sum_up(results, outputs)
        return max(self._judge(at, results[at], each, context, sums_up) for at, each in outputs.items())

    def _launch(self, watch: CallWatcher = UNWATCHED) -> dict[int, NDArray[Any]]:
        with watch:
            self._benchmark.launch()
            self._benchmark.device.sync()
        self._benchmark._operands.require_intact()
        return self._benchmark.read()

    def _judge(
        self, position: int, result: NDArray[Any], expected: Any, context: str, sums_up: bool
    ) -> float:
        name, deviation = self._spec.labels[position], Deviation(result, expected, tf32=None)
        error = (tolerance := Tolerance(self._tolerance(result.dtype))).judge(deviation, context + name)
        if sums_up:
            self._summary.add(name, deviation, tolerance)
        return error

    def _tolerance(self, dtype: np.dtype[Any]) -> float:
        if dtype.kind not in "fc":
            return 0.0
        epsilon, stated = float(np.finfo(dtype).eps), self._spec.kernel.tolerance
        self._epsilon = max(self._epsilon, epsilon)
        if stated is not None and stated * epsilon >= 1:
            raise self._spec.fault(f"{stated:g} epsilons of {dtype} would let zeros pass", "tolerance")
        return min(ROOM_FOR_A_SUM * epsilon, _LOOSEST_DEFAULT) if stated is None else stated * epsilon


def expected_arrays(spec: LaunchSpec, values: Mapping[int, NDArray[Any]]) -> dict[int, Any]:
    """The reference's outputs by argument position. None marks scratch space, which may hold anything."""
    reference, labels = reference_of(spec), spec.labels
    assert reference
    returned = reference(*map(_widened, values.values()))
    arrays = [position for position, each in values.items() if each.ndim]
    if isinstance(returned, Mapping) and any(each is not None for each in returned.values()):
        matches = {key: [at for at in arrays if key in (at, labels[at])] for key in returned}
        if all(len(positions) == 1 for positions in matches.values()):
            expected = {matches[key][0]: each for key, each in returned.items()}
            return {
                at: each if each is None else _shaped_like(values[at], each) for at, each in expected.items()
            }
    choices = ", ".join(labels[position] for position in arrays)
    raise spec.fault(f"it must return a dict of some of the arrays {choices}", "reference")


def name_of(spec: LaunchSpec, position: int) -> str:
    """An argument's name, with its position, since a file may give two the same."""
    return f"{spec.labels[position]} (argument {position})"


def _shaped_like(array: NDArray[Any], expected: Any) -> NDArray[Any]:
    """A flat reference in the array's shape, since kernels see every array flat."""
    values = np.array(expected)
    return values.reshape(array.shape) if values.size == array.size and values.ndim <= 1 else values


def _widened(values: NDArray[Any]) -> Any:
    """A copy with floats in double precision, which the reference may write to. A scalar becomes a number."""
    wide = {"f": np.float64, "c": np.complex128}.get(values.dtype.kind, values.dtype)
    return values.astype(wide) if values.ndim else values.item()
