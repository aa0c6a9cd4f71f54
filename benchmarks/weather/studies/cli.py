"""Running the study that the command line names."""

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from kernelwatch import BadInputError, Benchmark
from kernelwatch.experiments import (
    Experiment,
    ExperimentFailedError,
    open_experiment,
    printable,
    progress,
    run_command,
)

from ..gtbench import VARIANTS
from . import convergence, distributed, speed
from .arguments import KINDS, parse
from .race import Entry, absence_of
from .solutions import Size

_PROGRAM = f"python -m {__package__.rpartition('.')[0]}"
_FIELDS = 20  # the inputs, the float64 temporaries that make them, the result and the work arrays


def main(arguments: Sequence[str] | None = None) -> int:
    def lines() -> Iterator[str]:
        args = parse(arguments, _PROGRAM)
        with open_experiment(Path(__file__).parents[2], is_a_rank=args.study == "mpi") as experiment:
            yield from _lines(args, experiment)

    return run_command("gtbench", lines)


def _lines(args: argparse.Namespace, experiment: Experiment) -> Iterator[str]:
    if args.study == "convergence":
        return _convergence(args)
    if args.study == "mpi":
        with distributed.refusing_together():
            _require_memory([args.size], args.dtype, experiment, distributed.share_of_this_machine())
        return distributed.on_ranks(args.size, args.split, args.device, args.dtype, args.runs)
    if args.study == "scaling":
        counts = distributed.rank_counts(args.ranks, experiment.threads)
        _require_memory([args.size], args.dtype, experiment, counts[-1])
        return distributed.weak_scaling(experiment, args.size, counts, args.device, args.dtype, args.runs)
    if args.study == "tuning":
        _require_memory([args.size], "float32", experiment)
        wanted = [args.device] if args.device else ["cuda/kernel", "opencl/kernel", "cpu/numpy"]
        name = next(_available(experiment, wanted, "float64", are_named=bool(args.device)))
        return speed.tuning(
            experiment, Entry(name, "float32", args.size, backend=args.gt4py_backend), args.runs
        )
    sizes = args.size if args.study == "benchmark" else [args.size]
    _require_memory(sizes, args.dtype, experiment)
    names = _selected(experiment, args.device or KINDS, args.dtype)
    entries = [Entry(name, args.dtype, sizes[0], backend=args.gt4py_backend) for name in names]
    if args.study == "sweep":
        return speed.sweep(experiment, entries, args.cpp, args.runs)
    return speed.variants(experiment, entries, sizes, args.cpp, args.runs)


def _convergence(args: argparse.Namespace) -> Iterator[str]:
    opened = Benchmark()
    opened.setup(args.device, "float64", "1")  # which says what this machine lacks
    chosen = [each for each in convergence.REFINEMENTS if each.case in args.case]
    outcomes = [
        convergence.examine(each, opened.variant, opened.device, args.dtype, args.mode == "full-range")
        for each in progress(chosen, f"Solving on {args.device}")
    ]
    yield from convergence.table(outcomes)
    if failed := sum(not outcome.passed for outcome in outcomes):
        raise ExperimentFailedError(f"{failed} of {len(outcomes)} tests failed")


def _selected(experiment: Experiment, filters: Sequence[str], dtype: str) -> list[str]:
    names: list[str] = []
    for wanted in filters:
        of_kind = [name for name in VARIANTS if name.startswith(f"{wanted}/")]
        names += _available(experiment, of_kind or [wanted], dtype, are_named=not of_kind)
    if not names:
        raise NotImplementedError(f"no variant of {' or '.join(filters)} runs here")
    return list(dict.fromkeys(names))


def _available(
    experiment: Experiment, names: Sequence[str], dtype: str, are_named: bool = False
) -> Iterator[str]:
    """A variant that the user named is not left out."""
    for name in names:
        if not (absence := absence_of(experiment, name, dtype)):
            yield name
        elif are_named:
            raise NotImplementedError(absence)
        else:
            print(f"{name} is left out: {printable(absence)}", file=sys.stderr)


def _require_memory(sizes: Sequence[Size], dtype: str, experiment: Experiment, share: float = 1) -> None:
    needed = _FIELDS * share * max(map(math.prod, sizes)) * np.dtype(dtype).itemsize
    if needed > (free := experiment.memory_bytes):
        raise BadInputError(f"this needs {needed / 1e9:.3g} GB of memory; {free / 1e9:.3g} GB is free")
