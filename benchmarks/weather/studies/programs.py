"""Programs that time themselves, as a plain asv benchmark whose value is the time that they report."""

import json
import math
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kernelwatch import BadInputError, WrongResultError

VARIABLE = "GTBENCH_PROGRAMS"  # a plain benchmark takes only the parameters that it lists
_MEDIAN = re.compile(r"^Median time:\s*(\d[\d.e+-]*)\s*s", re.MULTILINE)
_C_TYPES = {"float32": "float", "float64": "double"}


class Program(NamedTuple):
    """A command that makes one run of the benchmark, and reports it as GTBench does."""

    label: str
    command: Sequence[str]
    variables: Mapping[str, str]
    folder: str
    dtype: str | None = None  # to hold it to, where that was fixed when it was compiled


def track_seconds(program: Program) -> float:
    name = program.command[0]
    try:
        done = subprocess.run(
            program.command,
            cwd=program.folder,
            env={**os.environ, **program.variables},
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise BadInputError(f"cannot run {name}: {error.strerror}") from None
    if done.returncode:
        # All of it: a traceback ends with the cause, and Open MPI's messages begin with it.
        print(done.stderr.strip() or done.stdout.strip())
        raise WrongResultError(f"{name} exited with status {done.returncode}", math.inf)
    if not (median := _MEDIAN.search(done.stdout)):
        raise BadInputError(f"{name} printed no 'Median time'; name GTBench's `benchmark` program")
    built_for = re.search(r"^Floating-point type:\s*(\w+)", done.stdout, re.MULTILINE)
    if program.dtype and built_for and built_for[1] != _C_TYPES[program.dtype]:
        raise BadInputError(f"{name} was built for {built_for[1]}, but --dtype is {program.dtype}")
    return float(median[1])


vars(track_seconds)["params"] = [[Program(*each) for each in json.loads(os.environ.get(VARIABLE, "[]"))]]
