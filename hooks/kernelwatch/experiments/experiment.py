"""Racing cases that a program names, in workers with the settings of the project around it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kernelwatch.config.project import find_project
from kernelwatch.config.settings import Settings
from kernelwatch.experiments.command import ExperimentFailedError
from kernelwatch.formatting.terminal import progress, show
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.hardware.processor import free_memory_bytes
from kernelwatch.measuring.hardware.survey import measuring_options, survey
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.scheduler import block_order
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Axis, Case
from kernelwatch.model.devices import showing_only
from kernelwatch.model.errors import BadInputError, Skip
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Checking, Plan, Sampling, Schedule
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.model.timing import Timing
from kernelwatch.model.worker_options import Options

_ONE_RUN = Plan(
    checking=Checking(uses_reference=False),
    sampling=Sampling(warmup=1, warmup_seconds=0.001, iters=1),  # threads are pinned only during a warm-up
    timeout=7 * 24 * 3600,
)
_SETUP_ONLY = Plan(checking=Checking(uses_reference=False), schedule=Schedule(blocks=0))


class TimedCase(NamedTuple):
    """A timing method with its parameters, which its class need not list. Such cases share a process."""

    name: str  # for the display of progress
    method: str  # as asv names it, such as "scale.Scale.time_scale"
    device: str
    dtype: str
    size: str
    further: Mapping[str, object] = {}  # the values on the further axes, in order; each must be a literal


class TrackedCase(NamedTuple):
    """A plain asv benchmark that reports its own time, such as one that starts another program."""

    name: str
    function: str  # as asv names it, such as "programs.track_seconds"
    position: int  # among the combinations of its `params`


class Experiment:
    """`open_experiment` makes one. It compares no result with a reference; that is left to the program."""

    def __init__(self, side: Side) -> None:
        self._side = side

    @property
    def threads(self) -> int:
        return self._side.options.threads

    @property
    def memory_bytes(self) -> int:
        """The `memory_gb` setting, or else what is free."""
        return self._side.options.memory_bytes or free_memory_bytes()

    def obstacle_to(self, case: TimedCase) -> str | None:
        """Why the case skips or fails here. It is set up in a worker, as a GPU may admit only one process."""
        return self._measure(case, _SETUP_ONLY).reason

    def race(
        self, cases: Sequence[TimedCase | TrackedCase], runs: int, variables: Mapping[str, str] | None = None
    ) -> list[list[float]]:
        """For each case, the seconds a call in each of its runs. Workers that start get the `variables`.

        A run is one sample after a setup of its own, so any number of cases need only one's memory. The runs
        alternate as the gate's blocks do, so a machine whose speed swings treats all cases alike.

        Raises:
            NotImplementedError: If a case skips.
            BadInputError: If a case raises it.
            ExperimentFailedError: If a case fails in any other way.
        """
        self._side.interpreter = replace(self._side.interpreter, overrides=variables or {})
        timings = {position: Timing(1, 0.0) for position in range(len(cases))}
        order = list(block_order(timings, Schedule(blocks=runs)))  # known in advance: no result affects it
        shown = progress([cases[position] for position in order], "Timing, in alternating runs")
        seconds: list[list[float]] = [[] for _ in cases]
        for case, position in zip(shown, order, strict=True):
            seconds[position].append(_seconds_of(case, self._measure(case, _ONE_RUN)))
        return seconds

    def _measure(self, case: TimedCase | TrackedCase, plan: Plan) -> Measurement:
        ((measurement,),) = measure_cases([self._side], [_as_case(case)], plan=plan)
        return measurement


@contextmanager
def open_experiment(suite_dir: Path, is_a_rank: bool = False) -> Iterator[Experiment]:
    """Opens an experiment on the benchmarks in `suite_dir`, with the settings of the current project.

    It changes this process's environment variables to a worker's, so that a device that it opens and a
    program that it starts get the same threads, devices and caches. `is_a_rank` is for one of several
    processes on the CPU, such as an MPI rank: no device is looked for, and `threads` defaults to one.
    """
    project = replace(find_project(Path.cwd()), suite_dir=suite_dir.absolute())
    settings = project.settings
    options = _options_of_a_rank(settings) if is_a_rank else measuring_options(survey(settings), settings)
    options = replace(options, required=[])  # the program decides what it cannot do without
    os.environ.update(Interpreter(sys.executable, {}).variables_for("cpu", options))
    os.environ.update(showing_only(options.cuda_uuid))
    with Side(project, Interpreter.current(None), options) as side:
        yield Experiment(side)


def _options_of_a_rank(settings: Settings) -> Options:
    memory = int(settings.memory_gb * 1e9) if settings.memory_gb else None
    return Options(threads=settings.threads or 1, memory_bytes=memory, cache_dir=str(settings.cache_dir))


def _as_case(case: TimedCase | TrackedCase) -> Case:
    if isinstance(case, TrackedCase):
        return Case(case.function, case.position, style="value")
    axes = tuple(Axis.of(name, value) for name, value in case.further.items())
    params = case.device, case.dtype, case.size
    return Case(case.method, None, "", *params, axes=axes, shares_process=True, source=TIMING_CLASSES)


def _seconds_of(case: TimedCase | TrackedCase, measurement: Measurement) -> float:
    if measurement.timing:
        return measurement.timing.median
    reason = str(measurement.reason)
    if measurement.status == "skipped":
        raise Skip(reason)
    if ReasonCode.BAD_INPUT in measurement.codes:
        raise BadInputError(reason)
    show(measurement.output.splitlines(), on_stderr=True)
    raise ExperimentFailedError(f"{case.device}: {reason}" if isinstance(case, TimedCase) else reason)
