"""A timing class with a rule of its own for what is right."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from kernelwatch.model.errors import Skip, WrongResultError
from kernelwatch.worker.base_class.benchmark import Benchmark
from kernelwatch.worker.checks.accuracy import AccuracyCheck
from kernelwatch.worker.checks.deviation import WORST_ERROR
from kernelwatch.worker.checks.reference_cache import References


class _JudgedCheck(AccuracyCheck):
    _benchmark: "JudgedBenchmark"

    def _compute_references(self) -> References:
        try:
            return self._benchmark.expect(self._operands.host_inputs, self._operands.generation == 0)
        except NotImplementedError as skip:
            raise skip if isinstance(skip, Skip) else Skip(str(skip)) from None

    def _judge(self, references: References, context: str) -> float:
        benchmark, operands = self._benchmark, self._operands
        outputs = {name: benchmark.device.read(operands.results[name]) for name in references}
        self._summary.add_references(())  # its own rule holds on both sides
        try:
            error = benchmark.judge(outputs, references, operands.generation == 0)
        except WrongResultError as wrong:
            raise WrongResultError(f"{context}{wrong}", min(wrong.error, WORST_ERROR)) from None
        self.epsilon = benchmark.epsilon
        return min(error, WORST_ERROR)


class JudgedBenchmark(Benchmark, ABC):
    """`expect` and `judge` take the place of `reference` and the tolerances.

    The harness still poisons the outputs, tries a second input, guards the inputs and checks repeated calls.
    `is_first_input` says whether the inputs are those of each `draw`'s first call.
    """

    epsilon = 0.0  # the least precise output's, as the unit of reported errors; 0 if all are exact
    _check_type = _JudgedCheck

    @abstractmethod
    def expect(self, inputs: Mapping[str, NDArray[Any]], is_first_input: bool) -> dict[str, Any]:
        """For each declared output, by its name, whatever `judge` needs to know. It must pickle.

        The inputs are on the host, in their own dtypes, and must not be changed. NotImplementedError skips.
        """

    @abstractmethod
    def judge(
        self, outputs: Mapping[str, NDArray[Any]], expected: Mapping[str, Any], is_first_input: bool
    ) -> float:
        """Returns the error to report, or raises WrongResultError. An unwritten element must not pass."""
