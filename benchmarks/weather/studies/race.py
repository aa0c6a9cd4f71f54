"""Racing the variants and the programs, and holding the variants' results against each other."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from kernelwatch.experiments import Experiment, ExperimentFailedError, TimedCase, TrackedCase, significant

from ..gtbench import STEP_WORDS, TIMED_STEPS
from .programs import VARIABLE, Program
from .solutions import Size, Values, written

# Between two right results after a hundred steps. The field itself changes by 1e-2.
_AGREEMENT = {"float32": 1e-4, "float64": 1e-10}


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


def race(experiment: Experiment, contenders: Sequence[Contender], runs: int) -> list[Times]:
    programs = [each for each in contenders if isinstance(each, Program)]
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{position}.npy") for position in range(len(contenders))]
        cases = [_case_of(each, programs, file) for each, file in zip(contenders, files, strict=True)]
        seconds = experiment.race(cases, runs, {VARIABLE: json.dumps(programs)})
        return [_times_of(*each) for each in zip(contenders, seconds, files, strict=True)]


def absence_of(experiment: Experiment, device: str, dtype: str) -> str | None:
    """Why a variant cannot run here."""
    method = "weather.studies.contenders.Presence.time_nothing"
    return experiment.obstacle_to(TimedCase(device, method, device, dtype, "1"))


def require_agreement(contenders: Sequence[Contender], times: Sequence[Times]) -> None:
    pairs = zip(contenders, times, strict=True)
    results = [(contender.label, each.result) for contender, each in pairs if each.result is not None]
    for label, result in results:
        if not np.isfinite(result).all():
            raise ExperimentFailedError(f"the result of {label} is not finite")
        if (distance := np.abs(result - results[0][1]).max()) > _AGREEMENT[result.dtype.name]:
            raise ExperimentFailedError(
                f"the results of {label} and {results[0][0]} differ by {distance:.2g}"
            )


def _case_of(each: Contender, programs: list[Program], result: Path) -> TimedCase | TrackedCase:
    if isinstance(each, Program):
        return TrackedCase(each.label, "weather.studies.programs.track_seconds", programs.index(each))
    method = "weather.studies.contenders.Variant.time_step"
    further = {"steps": each.steps, "tuning": each.tuning, "backend": each.backend, "result": str(result)}
    return TimedCase(each.label, method, each.device, each.dtype, written(each.size), further)


def _times_of(contender: Contender, seconds: list[float], result: Path) -> Times:
    if isinstance(contender, Program):  # which reports the time of all its steps
        return Times([each / TIMED_STEPS for each in seconds])
    return Times(seconds, np.load(result, mmap_mode="r") if result.exists() else None)
