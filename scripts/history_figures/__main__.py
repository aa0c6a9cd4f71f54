"""Measures in FOLDER what it still lacks, and prints the figures."""

import argparse
import math
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, stdev

from kernelwatch.asv_plugin.launcher import stored_branches
from kernelwatch.formatting.terminal import show
from kernelwatch.history.paired_ratios import BY_HOST
from kernelwatch.history.paired_series import pairing_of
from kernelwatch.history.regressions.text import DescribedCause
from kernelwatch.system.git import git
from scripts.common import time_command
from scripts.gate_figures import repositories
from scripts.history_figures import story

# It works on memory and on the processor, and rests, for some seconds each.
_NEIGHBOUR = """
import random, sys, time, numpy
chance, data = random.Random(sys.argv[1]), numpy.ones(20_000_000)
while True:
    time.sleep(chance.uniform(5, 40))
    until = time.monotonic() + chance.uniform(5, 40)
    while time.monotonic() < until:
        data *= 1
"""
_NEIGHBOURS = 2


def measure_story(folder: Path) -> None:
    if not folder.exists():
        story.make(folder)
    seeds = (str(random.random()) for _ in range(_NEIGHBOURS))
    neighbours = [subprocess.Popen([sys.executable, "-c", _NEIGHBOUR, seed]) for seed in seeds]
    try:
        for commit in git(folder, "rev-list", "--reverse", "main").split():
            if not any(folder.glob(f".asv/results/*/{commit[:8]}-*.json")):
                print(f"{commit[:8]}: {_run(folder, commit):.1f} s", file=sys.stderr, flush=True)
    finally:
        for each in neighbours:
            each.kill()
            each.wait()


def findings(folder: Path) -> Iterator[str]:
    (branch,) = stored_branches(folder / "asv.conf.json")
    yield f"Planted: steps {story.STEPS}, and a creep of {story.CREEPING} in {story.CREEP}"
    for each in (DescribedCause(branch, cause) for cause in branch.causes):
        yield f"Found: {each.cause.kind}, {each.kernels}, {each.change} at {each.cause.suspects}"
    plain, paired = [], []
    for (_, key), (stretch,) in branch.stretches.items():
        name = str(branch.cases[key].workload)
        # Points between which nothing was planted, each about the mean of its own level.
        levels: dict[float, list[tuple[float, float]]] = {}
        for point in stretch.points[1:]:  # the anchor's own ratio is not measured
            if point.value and (level := pairing_of(point).level(BY_HOST)):
                planted = story.slowdown(name, branch.position_of(point))
                levels.setdefault(planted, []).append((math.log(point.value), level.log))
        plain.append(_scatter([[value for value, _ in level] for level in levels.values()]))
        paired.append(_scatter([[ratio for _, ratio in level] for level in levels.values()]))
        yield _scatter_line(name, plain[-1], paired[-1])
    yield _scatter_line("all", *(math.sqrt(fmean(each**2 for each in column)) for column in (plain, paired)))


def _scatter_line(name: str, plain: float, paired: float) -> str:
    return f"Scatter of {name}: plain {plain:.2%}, paired {paired:.2%}, ratio {paired / plain:.3f}"


def costs(folder: Path, repeats: int) -> Iterator[str]:
    """Of commits to this repository that change one kernel, each run both ways, with its build."""
    chosen = ("--bench", repositories.hundred_cases())
    repositories.clone_this_repository(folder)
    yield f"The anchor: {_run(folder, 'main', *chosen, KERNELWATCH_PRESET='all'):.1f} s"
    for repeat in range(repeats):
        seconds = []
        for is_paired in (False, True):
            repositories.commit(folder, "main", {repositories.EDITED: f"# Edit {repeat}, {is_paired}.\n"})
            settings = {"KERNELWATCH_PAIRED_HISTORY": str(is_paired), "KERNELWATCH_PRESET": "all"}
            seconds.append(_run(folder, "main", *chosen, **settings))
        yield "One kernel: plain {:.1f} s, paired {:.1f} s".format(*seconds)


def _scatter(levels: list[list[float]]) -> float:
    several = [each for each in levels if len(each) > 1]
    return math.sqrt(fmean([stdev(each) ** 2 for each in several], [len(each) - 1 for each in several]))


def _run(folder: Path, commit: str, *arguments: str, **variables: str) -> float:
    seconds, done = time_command(
        [sys.executable, "-m", "asv", "run", f"{commit}^!", *arguments], folder, variables
    )
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--cost", type=int, metavar="REPEATS", help="time commits that change one kernel instead"
    )
    args = parser.parse_args()
    folder = args.folder.resolve()
    if not args.cost:
        measure_story(folder)
    show(costs(folder, args.cost) if args.cost else findings(folder))


if __name__ == "__main__":
    main()
