"""The studies of speed on one machine. Each gives the lines of a table."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelwatch.experiments import Experiment, aligned, significant

from .contenders import DT, TUNINGS
from .programs import Program
from .race import Contender, Entry, Times, race, require_agreement
from .solutions import Grid, Size, written

_SMALLEST_WIDTH = 3
_SWEEP_STEPS = 20


def variants(
    experiment: Experiment, entries: Sequence[Entry], sizes: Sequence[Size], cpp: Path | None, runs: int
) -> Iterator[str]:
    """Relative to the C++ program, or else to the fastest at that size."""
    dtype, steps = entries[0].dtype, entries[0].steps
    labels, times = _race_at(experiment, entries, sizes, cpp, runs)
    rows = [
        ["variant", "size", "median s", "interval s", "columns/s", "GB/s", "ns/cell", "error", "relative"]
    ]
    for size, times_at_size in zip(sizes, times, strict=True):
        yardstick = times_at_size[0].median if cpp else min(each.median for each in times_at_size)
        for label, each in zip(labels, times_at_size, strict=True):
            rates = (
                each.columns_per_second(size),
                each.gb_per_second(size, dtype),
                1e9 * each.step / math.prod(size),
            )
            grid, end = Grid.of_benchmark(size), (1 + steps) * DT
            error = "" if each.result is None else f"{grid.error(each.result, end):.1e}"
            figures = [significant(each.median), each.interval, *map(significant, rates), error]
            rows.append([label, written(size), *figures, f"{each.median / yardstick:.1%}"])
    yield from aligned(rows, text_columns=2)
    yield f"Times are of 99 steps in {dtype}, relative to {'C++' if cpp else 'the fastest'}."


def tuning(experiment: Experiment, entry: Entry, runs: int) -> Iterator[str]:
    labels, (times,) = _race_at(
        experiment, [entry._replace(tuning=each) for each in TUNINGS], [entry.size], None, runs
    )
    rows = [[f"{entry.device}, {written(entry.size)}", "median s", "interval s", "relative"]]
    for label, each in zip(labels, times, strict=True):
        rows.append([label, significant(each.median), each.interval, f"{each.median / times[-1].median:.1%}"])
    yield from aligned(rows, text_columns=1)


def sweep(experiment: Experiment, entries: Sequence[Entry], cpp: Path | None, runs: int) -> Iterator[str]:
    """Halves nx and ny down to the smallest domain, whose time is an upper bound on a step's overhead."""
    (nx, ny, nz), dtype = entries[0].size, entries[0].dtype
    sizes = [(_SMALLEST_WIDTH, _SMALLEST_WIDTH, nz)]
    while min(nx, ny) >= _SMALLEST_WIDTH and max(nx, ny) > _SMALLEST_WIDTH:
        sizes.insert(1, (nx, ny, nz))
        nx, ny = nx // 2, ny // 2
    labels, times = _race_at(
        experiment, [each._replace(steps=_SWEEP_STEPS) for each in entries], sizes, cpp, runs
    )
    steps = [[each.step for each in row] for row in times]
    rows = [["size", *labels]]
    dominated: dict[int, str] = {}
    for size, row in zip(sizes, steps, strict=True):
        shares = [min(1, fixed / step) for fixed, step in zip(steps[0], row, strict=True)]
        dominated |= {column: written(size) for column, share in enumerate(shares) if share >= 0.5}
        cells = (
            f"{significant(1e6 * step)} {f'({share:.0%})':>6}"
            for step, share in zip(row, shares, strict=True)
        )
        rows.append([written(size), *cells])
    rows.append(["half or more up to", *(dominated[column] for column in range(len(labels)))])
    yield from aligned(rows, text_columns=1)
    yield f"Microseconds a step in {dtype}, and the share of it that the smallest domain takes too."


def _race_at(
    experiment: Experiment, entries: Sequence[Entry], sizes: Sequence[Size], cpp: Path | None, runs: int
) -> tuple[list[str], list[list[Times]]]:
    """The contenders' labels, and their times at each size. The runs of all sizes alternate too."""
    groups: list[list[Contender]] = [[each._replace(size=size) for each in entries] for size in sizes]
    for size, group in zip(sizes, groups, strict=True) if cpp else ():
        command = [str(cpp), "--domain-size", *map(str, size), "--runs", "1"]
        pinned = {"OMP_PROC_BIND": os.environ.get("OMP_PROC_BIND", "true")}  # as the variants' threads are
        group.insert(0, Program("C++", command, pinned, str(Path.cwd()), entries[0].dtype))
    all_times = iter(race(experiment, [each for group in groups for each in group], runs))
    times = [[next(all_times) for _ in group] for group in groups]
    for group, group_times in zip(groups, times, strict=True):
        require_agreement(group, group_times)
    return [each.label for each in groups[0]], times
