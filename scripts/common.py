"""What the scripts share: sides that are timed in alternating blocks, and the ratio of their times."""

import os
import pickle
import shutil
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kernelwatch.config.project import find_project
from kernelwatch.formatting.numbers import significant
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.hardware.survey import measuring_options, survey
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import FIRST_CALL, Measurement
from kernelwatch.model.plan import Plan, Schedule
from kernelwatch.model.timing import Timing
from kernelwatch.model.worker_options import Options

ROOT = Path(__file__).parents[1]
_PROJECT = find_project(ROOT)


class Ratio(NamedTuple):
    """A peer's seconds and ours, block by block. A machine whose speed swings treats each pair alike."""

    our_seconds: Sequence[float]
    peer_seconds: Sequence[float]

    @property
    def speed_ups(self) -> list[float]:
        return [peer / ours for ours, peer in zip(self.our_seconds, self.peer_seconds, strict=True)]

    def cells(self) -> list[str]:
        """Our milliseconds, the peer's, the median speed-up and its range."""
        times, ratios = (significant(1e3 * median(side)) for side in self), self.speed_ups
        return [*times, f"{median(ratios):.2f}x", f"{min(ratios):.2f}-{max(ratios):.2f}"]


@cache
def _options() -> Options:
    return measuring_options(survey(_PROJECT.settings), _PROJECT.settings)


def peer_python(name: str) -> str:
    """The type of an argument."""
    if not (found := shutil.which(name)):
        raise ArgumentTypeError(f"{name} is not a program; pass the peer environment's bin/python")
    return str(Path(found).absolute())  # workers start in another folder


def side_on(suite: str = "benchmarks", python: str | None = None, **held: str) -> Side:
    """In this Python or another, with the same threads and allocator settings."""
    cache_dir = _PROJECT.settings.cache_dir
    interpreter = Interpreter.existing(python, cache_dir) if python else Interpreter.current(None)
    project = replace(_PROJECT, suite_dir=ROOT / suite)
    return Side(project, interpreter.importing_from(project.source_dir, ROOT), _options(), **held)


@contextmanager
def opened(*sides: Side) -> Iterator[list[Side]]:
    with ExitStack() as stack:
        yield [stack.enter_context(side) for side in sides]


def timings(sides: Sequence[Side], case: Case, plan: Plan) -> list[Timing | None]:
    """None for a side that skips the case. A failure or a wrong result ends the script."""
    return [_passed(measurement).timing for measurement in next(measure_cases(sides, [case], plan=plan))]


def by_block(timing: Timing | None, summary: Callable[[list[float]], float] = median) -> list[float]:
    if not timing:
        raise SystemExit("a kernel or its peer cannot run here; `kernelwatch doctor` says what is missing")
    return list(map(summary, timing.blocks))


def time_command(
    command: Sequence[str], folder: Path, variables: Mapping[str, str]
) -> tuple[float, CompletedProcess[str]]:
    """The seconds of a single run, and what it printed."""
    project = replace(_PROJECT, suite_dir=ROOT / "scripts/whole_command", timeout=24 * 3600)
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "command.pickle")
        file.write_bytes(pickle.dumps({"args": command, "cwd": folder, "env": {**os.environ, **variables}}))
        interpreter = replace(Interpreter.current(None), overrides={"COMMAND_FILE": str(file)})
        with Side(project, interpreter, Options()) as side:
            ((measurement,),) = measure_cases(
                [side], [Case("time_command", 0)], [FIRST_CALL], Plan(schedule=Schedule(blocks=0))
            )
        return _passed(measurement).metrics[FIRST_CALL].value, pickle.loads(file.read_bytes())


def _passed(measurement: Measurement) -> Measurement:
    if measurement.is_failure:
        raise SystemExit(f"{measurement.case.name}: {measurement.reason}\n{measurement.output}")
    return measurement
