"""Timing contenders in turns, so that a machine whose speed swings treats them alike."""

import json
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from kernelwatch.formatting.numbers import significant
from kernelwatch.formatting.terminal import printable, progress
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Axis, Case
from kernelwatch.model.errors import BadInputError, Skip
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Checking, Plan, Sampling, Schedule
from kernelwatch.model.sources import TIMING_CLASSES

from ..gtbench import STEP_WORDS, TIMED_STEPS
from .programs import VARIABLE, Program
from .solutions import Size, Values, written

# Between two right results after a hundred steps. The field itself changes by 1e-2.
_AGREEMENT = {"float32": 1e-4, "float64": 1e-10}
# The results are held against each other, not a reference. Any warm-up time at all has the threads pinned.
_ONE_RUN = Plan(
    checking=Checking(uses_reference=False),
    sampling=Sampling(warmup=1, warmup_seconds=0.001, iters=1),
    timeout=7 * 24 * 3600,
)


class RunFailedError(Exception):
    """A contender crashed, or its result differs from the others'."""


class Entry(NamedTuple):
    """A variant on the benchmark's problem."""

    device: str
    dtype: str
    size: Size
    steps: int = TIMED_STEPS
    tuning: str = ""
    backend: str | None = None

    @property
    def label(self) -> str:
        return self.tuning or self.device


Contender = Entry | Program


@dataclass(frozen=True)
class Times:
    """The runs' seconds a step, summed up as GTBench does."""

    runs: Sequence[float]
    result: Values | None = None  # of a variant

    @property
    def step(self) -> float:
        return sorted(self.runs)[len(self.runs) // 2]

    @property
    def median(self) -> float:
        return TIMED_STEPS * self.step

    @property
    def interval(self) -> str:
        """It holds the central 95% of the runs, which up to 39 is all of them."""
        ends = (sorted(self.runs)[len(self.runs) * per_mille // 1000] for per_mille in (25, 975))
        return "-".join(significant(TIMED_STEPS * end) for end in ends)

    def columns_per_second(self, size: Size) -> float:
        return size[0] * size[1] / self.median

    def gb_per_second(self, size: Size, dtype: str) -> float:
        return STEP_WORDS * np.dtype(dtype).itemsize * math.prod(size) / self.step / 1e9


class _Turn(NamedTuple):
    name: str
    position: int


def race(side: Side, contenders: Sequence[Contender], runs: int) -> list[Times]:
    """A turn is a case, with a setup of its own, so that any number of contenders need one's memory."""
    programs = [each for each in contenders if isinstance(each, Program)]
    side.interpreter = replace(side.interpreter, overrides={VARIABLE: json.dumps(programs)})
    seconds: list[list[float]] = [[] for _ in contenders]
    turns = [_Turn(each.label, position) for position, each in enumerate(contenders)] * runs
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{position}.npy") for position in range(len(contenders))]
        cases = [_case_of(each, programs, file) for each, file in zip(contenders, files, strict=True)]
        in_turns = (cases[turn.position] for turn in progress(turns, "Timing, in turns"))
        for taken, (found,) in enumerate(measure_cases([side], in_turns, plan=_ONE_RUN)):
            seconds[turns[taken].position].append(_step_seconds(found))
        return [
            Times(own, np.load(file, mmap_mode="r") if file.exists() else None)
            for own, file in zip(seconds, files, strict=True)
        ]


def absence_of(side: Side, device: str, dtype: str) -> str | None:
    """Why a variant cannot run here. A worker finds out, since a GPU may admit only one process."""
    case = Case(
        "weather.studies.contenders.Presence.time_nothing",
        None,
        "",
        device,
        dtype,
        "1",
        shares_process=True,
        source=TIMING_CLASSES,
    )
    ((found,),) = measure_cases(
        [side], [case], plan=Plan(checking=Checking(uses_reference=False), schedule=Schedule(blocks=0))
    )
    return found.reason


def require_agreement(contenders: Sequence[Contender], times: Sequence[Times]) -> None:
    pairs = zip(contenders, times, strict=True)
    results = [(contender.label, each.result) for contender, each in pairs if each.result is not None]
    for label, result in results:
        if not np.isfinite(result).all():
            raise RunFailedError(f"the result of {label} is not finite")
        if (distance := np.abs(result - results[0][1]).max()) > _AGREEMENT[result.dtype.name]:
            raise RunFailedError(f"the results of {label} and {results[0][0]} differ by {distance:.2g}")


def _case_of(each: Contender, programs: list[Program], result: Path) -> Case:
    if isinstance(each, Program):
        return Case("weather.studies.programs.track_seconds", programs.index(each), style="value")
    further = {"steps": each.steps, "tuning": each.tuning, "backend": each.backend, "result": str(result)}
    return Case(
        *("weather.studies.contenders.Variant.time_step", None, "", each.device, each.dtype),
        size=written(each.size),
        axes=tuple(map(Axis.of, further, further.values())),
        shares_process=True,
        source=TIMING_CLASSES,
    )


def _step_seconds(found: Measurement) -> float:
    if found.timing:
        return found.timing.median / (1 if found.case.device else TIMED_STEPS)
    reason = str(found.reason)
    if found.status == "skipped":
        raise Skip(reason)
    if reason.startswith("ValueError: "):  # how the kernels and the programs refuse
        raise BadInputError(reason.removeprefix("ValueError: "))
    for line in found.output.splitlines():
        print(printable(line), file=sys.stderr)
    raise RunFailedError(f"{found.case.device}: {reason}" if found.case.device else reason)
