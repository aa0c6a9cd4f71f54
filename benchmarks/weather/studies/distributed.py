"""The benchmark over MPI ranks, and its weak scaling."""

import os
import shutil
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kernelwatch import BadInputError
from kernelwatch.devices import open_device
from kernelwatch.experiments import Experiment, aligned, significant, time_runs
from kernelzoo.weather.gtbench import Subdomain

from ..gtbench import TIMED_STEPS
from .contenders import DT, Run
from .programs import Program
from .race import Times, race
from .solutions import Grid, Size, written

_ADVICE = "`pip install mpi4py`, and `pip install mpich` where the system has no MPI"
# Open MPI 4 and 5 otherwise refuse more ranks than physical cores, while `threads` counts hardware threads.
ANY_RANK_COUNT = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def world() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):  # the second where mpi4py finds no MPI library
        raise NotImplementedError(f"MPI is not installed: {_ADVICE}") from None
    return MPI.COMM_WORLD


def share_of_this_machine() -> float:
    """The part of all the ranks that draws on the same memory as this one. Every rank calls it."""
    names = world().allgather(socket.gethostname())
    return float(names.count(socket.gethostname()) / len(names))


@contextmanager
def refusing_together() -> Iterator[None]:
    """If one rank alone refused its input, the others would wait for it for ever."""
    reason = None
    try:
        yield
    except BadInputError as refusal:
        reason = str(refusal)
    if refusals := list(filter(None, world().allgather(reason))):
        raise BadInputError(refusals[0])


def find_mpiexec() -> str:
    # The `mpich` wheel puts it beside Python, which need not be on the path.
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if not (mpiexec := shutil.which("mpiexec", path=folders)) or not find_spec("mpi4py"):
        raise NotImplementedError(f"MPI is not installed: {_ADVICE}")
    return mpiexec


def on_ranks(size: Size, split: Sequence[int] | None, name: str, dtype: str, runs: int) -> Iterator[str]:
    """Every rank calls it. A run's time, and the error, are the largest of any rank."""
    ranks = world()
    subdomain = Subdomain(ranks, size, split)
    grid, device = replace(Grid.of_benchmark(size), i=subdomain.x, j=subdomain.y), open_device("cpu")
    run = Run(name.partition("/")[2], device, grid, dtype, TIMED_STEPS, subdomain=subdomain)

    def start_run() -> None:
        run.first_step()
        ranks.Barrier()

    by_rank = ranks.allgather(time_runs(run.next_step, TIMED_STEPS, runs, start_run))
    times = Times([max(of_one_run) for of_one_run in zip(*by_rank, strict=True)])
    error = max(ranks.allgather(grid.error(run.out, (1 + TIMED_STEPS) * DT)))
    lines = {
        "Domain size": written(size),
        "Variant": f"{name}, {dtype}",
        "Ranks": "{}x{}".format(*subdomain.split),
        "Median time": f"{times.median:.4g} s (interval: {times.interval} s)",
        "Columns per second": significant(times.columns_per_second(size)),
        "Effective bandwidth": f"{significant(times.gb_per_second(size, dtype))} GB/s",
        "Error": f"{error:.1e}",
    }
    if ranks.rank == 0:
        yield from aligned([[f"{label}:", text] for label, text in lines.items()], text_columns=2)


def rank_counts(wanted: Sequence[int] | None, cores: int) -> list[int]:
    """One rank is always among them, as the yardstick."""
    if wanted and max(wanted) > cores:
        raise BadInputError(f"{max(wanted)} ranks would share cores; the `threads` setting allows {cores}")
    return sorted({1, *(wanted or (cores, *(2**power for power in range(cores.bit_length()))))})


def weak_scaling(
    experiment: Experiment, size: Size, counts: Sequence[int], name: str, dtype: str, runs: int
) -> Iterator[str]:
    """Each rank has one thread and a domain of `size`, and the ranks are stacked along y."""
    mpiexec = find_mpiexec()
    sizes = [(size[0], size[1] * count, size[2]) for count in counts]
    programs, variables = [], {"KERNELWATCH_THREADS": "1", **ANY_RANK_COUNT}
    for count, whole in zip(counts, sizes, strict=True):
        study = ["mpi", "--size", written(whole), "--split", f"1x{count}", "--device", name, "--dtype", dtype]
        command = [mpiexec, "-n", str(count), sys.executable, "-m", __package__.rpartition(".")[0], *study]
        programs.append(Program(f"{count} ranks", [*command, "--runs", "3"], variables, str(Path.cwd())))
    times = race(experiment, programs, runs)
    rows = [["ranks", "size", "median s", "interval s", "columns/s", "GB/s", "efficiency"]]
    for count, whole, each in zip(counts, sizes, times, strict=True):
        rates = map(significant, (each.columns_per_second(whole), each.gb_per_second(whole, dtype)))
        figures = [significant(each.median), each.interval, *rates, f"{times[0].median / each.median:.0%}"]
        rows.append([str(count), written(whole), *figures])
    yield from aligned(rows, text_columns=2)
    yield f"Times are of 99 steps of {name} in {dtype}, with one thread a rank."
