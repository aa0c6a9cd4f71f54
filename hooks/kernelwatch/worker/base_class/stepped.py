"""A timing class whose sample is one whole run of a solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

from kernelwatch.worker.base_class.benchmark import Benchmark


class SteppedBenchmark(Benchmark, ABC):
    """A sample is `start_run`, untimed, and then `steps` calls of the timing method with one wait at the end.

    It is timed by the host's clock, so the cost of launching counts. A warm-up may abandon a run early.
    """

    steps: int  # `setup` may set it

    @abstractmethod
    def start_run(self) -> None:
        """Return to the initial state, from wherever the last run stopped."""

    def _finish_setup(self, method: str, params: Sequence[Any]) -> None:
        super()._finish_setup(method, params)
        self._calls_a_sample = self.steps
        self.device = copy(self.device)  # other cases share the original
        self.device.has_events = False

    def _preparations(self) -> list[Callable[[], None]]:
        return [*super()._preparations(), self.start_run]
