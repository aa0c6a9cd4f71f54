"""Running the study that the command line names."""

import argparse
import math
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kernelwatch.config.project import find_project
from kernelwatch.formatting.terminal import printable, progress, show
from kernelwatch.measuring.hardware.processor import free_memory_bytes
from kernelwatch.measuring.hardware.survey import measuring_options, survey
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.model.errors import BadInputError, ExitCode, Skip
from kernelwatch.model.options import Options
from kernelwatch.system.interrupts import interruptible
from kernelwatch.worker.devices import check_variant, open_device

from ..gtbench import VARIANTS
from . import convergence, distributed, speed
from .arguments import KINDS, parse
from .race import Entry, RunFailedError, absence_of
from .solutions import Size

_PROGRAM = f"python -m {__package__.rpartition('.')[0]}"
_FIELDS = 20  # the inputs, the float64 temporaries that make them, the result and the work arrays


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        args = parse(arguments, _PROGRAM)
        with interruptible(), _open_side(args.study == "mpi") as side:
            show(_lines(args, side))
    except (BadInputError, ValueError) as error:  # the second is how the kernels refuse
        return _failure(error, ExitCode.BAD_INPUT)
    except (Skip, NotImplementedError) as absence:
        return _failure(absence, ExitCode.UNDECIDED)
    except RunFailedError as error:
        return _failure(error, ExitCode.WORSE)
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    return ExitCode.OK


def _failure(error: Exception, code: ExitCode) -> ExitCode:
    sys.stderr.write(f"gtbench: {printable(str(error))}\n")  # in one piece, since ranks may all say it
    return code


def _open_side(is_a_rank: bool) -> Side:
    """This process may solve or start programs, so it gets a worker's threads, devices and caches too."""
    project = replace(find_project(Path.cwd()), suite_dir=Path(__file__).parents[2])
    settings = project.settings
    if is_a_rank:
        memory = int(settings.memory_gb * 1e9) if settings.memory_gb else None
        options = Options(
            threads=settings.threads or 1, memory_bytes=memory, cache_dir=str(settings.cache_dir)
        )
    else:
        options = measuring_options(survey(settings), settings)
    os.environ.update(Interpreter(sys.executable, {}).variables_for("cpu", options))
    if options.cuda_uuid:
        os.environ["CUDA_VISIBLE_DEVICES"] = options.cuda_uuid
    return Side(project, Interpreter.current(None), replace(options, required=[]))


def _lines(args: argparse.Namespace, side: Side) -> Iterator[str]:
    options = side.options
    if args.study == "convergence":
        return _convergence(args)
    if args.study == "mpi":
        with distributed.refusing_together():
            _require_memory([args.size], args.dtype, options, distributed.share_of_this_machine())
        return distributed.on_ranks(args.size, args.split, args.device, args.dtype, args.runs)
    if args.study == "scaling":
        counts = distributed.rank_counts(args.ranks, options.threads)
        _require_memory([args.size], args.dtype, options, counts[-1])
        return distributed.weak_scaling(side, args.size, counts, args.device, args.dtype, args.runs)
    if args.study == "tuning":
        _require_memory([args.size], "float32", options)
        wanted = [args.device] if args.device else ["cuda/kernel", "opencl/kernel", "cpu/numpy"]
        name = next(_available(side, wanted, "float64", are_named=bool(args.device)))
        return speed.tuning(side, Entry(name, "float32", args.size, backend=args.gt4py_backend), args.runs)
    sizes = args.size if args.study == "benchmark" else [args.size]
    _require_memory(sizes, args.dtype, options)
    names = _selected(side, args.device or KINDS, args.dtype)
    entries = [Entry(name, args.dtype, sizes[0], backend=args.gt4py_backend) for name in names]
    if args.study == "sweep":
        return speed.sweep(side, entries, args.cpp, args.runs)
    return speed.variants(side, entries, sizes, args.cpp, args.runs)


def _convergence(args: argparse.Namespace) -> Iterator[str]:
    kind, _, variant = args.device.partition("/")
    device = open_device(kind)
    check_variant(args.device)
    if device.lacks("float64"):
        raise Skip(f"{device.description.name} has no float64")
    chosen = [each for each in convergence.REFINEMENTS if each.case in args.case]
    findings = [
        convergence.examine(each, variant, device, args.dtype, args.mode == "full-range")
        for each in progress(chosen, f"Solving on {args.device}")
    ]
    yield from convergence.table(findings)
    if failed := sum(not finding.passed for finding in findings):
        raise RunFailedError(f"{failed} of {len(findings)} tests failed")


def _selected(side: Side, filters: Sequence[str], dtype: str) -> list[str]:
    names: list[str] = []
    for wanted in filters:
        of_kind = [name for name in VARIANTS if name.startswith(f"{wanted}/")]
        names += _available(side, of_kind or [wanted], dtype, are_named=not of_kind)
    if not names:
        raise Skip(f"no variant of {' or '.join(filters)} runs here")
    return list(dict.fromkeys(names))


def _available(side: Side, names: Sequence[str], dtype: str, are_named: bool = False) -> Iterator[str]:
    """A variant that the user named is not left out."""
    for name in names:
        if not (absence := absence_of(side, name, dtype)):
            yield name
        elif are_named:
            raise Skip(absence)
        else:
            print(f"{name} is left out: {printable(absence)}", file=sys.stderr)


def _require_memory(sizes: Sequence[Size], dtype: str, options: Options, share: float = 1) -> None:
    needed = _FIELDS * share * max(map(math.prod, sizes)) * np.dtype(dtype).itemsize
    if needed > (free := options.memory_bytes or free_memory_bytes()):
        raise BadInputError(f"this needs {needed / 1e9:.3g} GB of memory; {free / 1e9:.3g} GB is free")
