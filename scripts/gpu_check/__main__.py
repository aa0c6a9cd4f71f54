"""Check CUDA: the cases, clocks, gate, libraries and sanitizer. Other flags go to `kernelwatch run`."""

import argparse
import os
import re
import shutil
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from kernelwatch.config.project import find_project
from kernelwatch.measuring.hardware.survey import measuring_options, survey
from kernelwatch.model.errors import BadInputError
from scripts.gpu_check import cases
from scripts.gpu_check.clocks import clock_jobs
from scripts.gpu_check.commands import ROOT
from scripts.gpu_check.compiling import compiling_jobs
from scripts.gpu_check.gate import gate_jobs
from scripts.gpu_check.isolation import hoarding_job, isolation_jobs
from scripts.gpu_check.jobs import GRACE_SECONDS, Job, Result, Schedule, Shell, Step
from scripts.gpu_check.layer import check_layer
from scripts.gpu_check.libraries import library_jobs
from scripts.gpu_check.sanitizer import sanitizer_jobs
from scripts.gpu_check.scratch_project import Libraries
from scripts.gpu_check.summary import Summary
from scripts.gpu_check.tf32 import tf32_jobs
from scripts.gpu_check.timer import compare_timers

_SELECTION = ("name", "tags", "device", "dtype", "size", "where", "preset", "shard")
_FEW_SAMPLES = ("--warmup", "1", "--iters", "3")
_MOST_LANES = 16  # each holds a context on the GPU
_CLOSING_SECONDS = GRACE_SECONDS + 10  # for starting Python and removing the scratch folder
_PREPARING_SHARE = 0.1  # of the time, for each listing


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="make gpu-check ARGS=", description=__doc__, allow_abbrev=False)
    parser.add_argument("--rehearse", action="store_true", help="with OpenCL in CUDA's place")
    parser.add_argument("--seconds", type=int, default=480, help="end within this time (%(default)s)")
    parser.add_argument("--jobs", type=int, help="processes at once, where nothing is timed (one a core)")
    parser.add_argument("--only", default="", metavar="REGEX", help="the jobs whose 'step name' matches")
    text = "has PyTorch, Triton and JAX (the one that runs this)"
    parser.add_argument("--libraries", default=sys.executable, metavar="PYTHON", help=text)
    parser.add_argument("--save-json", type=Path, metavar="PATH", help="the cases' records, as of `run`")
    for flag in _SELECTION:
        parser.add_argument(f"--{flag}", nargs="+", action="extend", help="selects cases, as in `run`")
    args, run_flags = parser.parse_known_args()
    if args.seconds <= 2 * _CLOSING_SECONDS or (args.jobs is not None and args.jobs < 1):
        parser.error(f"--seconds must be above {2 * _CLOSING_SECONDS:g}, and --jobs above 0")
    try:
        re.compile(args.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    args.kind = "opencl" if args.rehearse else "cuda"
    return args, run_flags


def variables_for(kind: str, scratch: Path) -> dict[str, str]:
    """The checkout's sources, and caches that go with the run: its ceilings are read on a busy device."""
    folders = [
        f"{ROOT}/hooks",
        f"{ROOT}/kernels",
        str(ROOT),
        *os.environ.get("PYTHONPATH", "").split(os.pathsep),
    ]
    caches = (
        "KERNELWATCH_CACHE_DIR",
        "CUPY_CACHE_DIR",
        "NUMBA_CACHE_DIR",
        "CUDA_CACHE_PATH",
        "TRITON_CACHE_DIR",
    )
    return {
        **os.environ,
        **{name: str(scratch / name.lower()) for name in caches},
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(str(Path(each).resolve()) for each in folders if each)),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYOPENCL_NO_CACHE": "1",
        "KERNELWATCH_REQUIRE": kind,
    }


def case_jobs(args: argparse.Namespace, run_flags: list[str], shell: Shell) -> list[Job]:
    typed = {flag: values for flag in _SELECTION if (values := getattr(args, flag))}
    chosen = {"device": [args.kind], "preset": ["all"], **typed}
    listed = cases.list_cases(shell, [word for flag in chosen for word in (f"--{flag}", *chosen[flag])])
    if not (listed := [case for case in listed if case.device.startswith(f"{args.kind}/")]):
        raise RuntimeError(f"no {args.kind} case is selected")
    if args.preset or args.size:
        return cases.case_jobs(listed, run_flags)
    jobs = cases.case_jobs(cases.smallest(listed), run_flags or _FEW_SAMPLES)
    first_repeat = next((place for place, job in enumerate(jobs) if "." in job.name), len(jobs))
    kinds = [] if typed else cases.gemm_kind_jobs(args.kind, _FEW_SAMPLES)
    return jobs[:first_repeat] + kinds + jobs[first_repeat:]


def jobs_of(listing: Callable[[Shell], list[Job]], shell: Shell) -> list[Job]:
    """A listing that fails is one failed job."""
    try:
        return listing(shell)
    except RuntimeError as error:
        failure = Result("failed", str(error), shell.log)
        return [Job("listing", lambda _: failure)]


def main() -> int:
    started, (args, run_flags), interrupted = time.monotonic(), parse(), Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    folder = Path(os.environ.get("OUT") or ROOT / ".asv/gpu-check")
    summary = Summary(folder, " ".join(["gpu-check", *sys.argv[1:]]))
    settings = find_project(ROOT).settings
    options = measuring_options(hardware := survey(settings), settings)
    lanes = args.jobs or (1 if options.cuda_exclusive else min(hardware.cpu_count, _MOST_LANES))
    is_timed = bool(args.preset or args.size or run_flags)
    python = Path(shutil.which(args.libraries) or args.libraries).absolute()
    libraries = Libraries(str(python), "cpu" if args.rehearse else "cuda")
    untimed = isolation_jobs(libraries) + compiling_jobs(libraries)  # the longest first
    untimed += library_jobs(libraries, hardware.cuda) + tf32_jobs(libraries)
    with TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as name:
        variables = variables_for(args.kind, Path(name)) | options.as_environment()
        deadline = started + args.seconds - _CLOSING_SECONDS
        schedule = Schedule(variables, Path(name), deadline, summary.add, interrupted)

        def listed(listing: Callable[[Shell], list[Job]]) -> list[Job]:
            return jobs_of(listing, schedule.shell(time.monotonic() + _PREPARING_SHARE * args.seconds))

        first, *later = listed(partial(case_jobs, args, run_flags))
        gt4py = [job for job in later if job.name.endswith("/gt4py")]  # which compiles for minutes
        summary.steps = steps = [
            # The first case runs alone, so that the device's ceilings are measured only once.
            Step("device", 10, [Job("layer", partial(check_layer, args.kind)), first]),
            Step("cases", 18, [job for job in later if job not in gt4py], 1 if is_timed else lanes),
            Step("timer", 5, [Job("beside the peer's", partial(compare_timers, args.kind))]),
            Step("gate", 16, [hoarding_job(libraries), *gate_jobs(args.kind)]),
            Step("clocks", 18, clock_jobs(libraries)),
            Step("libraries", 23, untimed, lanes),
            Step("sanitizer", 10, listed(partial(sanitizer_jobs, args.kind)), lanes),
        ]
        steps += [Step("gt4py", 15, gt4py, is_extra=True)] if gt4py else []
        for step in steps:
            step.jobs = [
                job
                for job in step.jobs
                if job.name == "listing" or re.search(args.only, f"{step.name} {job.name}")
            ]
            (folder / f"{step.name}.log").unlink(missing_ok=True)
        summary.save()
        schedule.run(steps)
    if args.save_json:
        cases.save_records([first, *later], args.save_json)
    print("", *summary.headlines(), f"{time.monotonic() - started:.0f} s; saved in {folder}", sep="\n")
    return 130 if interrupted.is_set() else int(not summary.has_passed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BadInputError as error:
        sys.exit(f"gpu-check: {error}")
