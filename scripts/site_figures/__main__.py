"""Time `asv publish` with and without the dashboard, on 200 cases and 2 machines."""

import argparse
import random
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from kernelwatch.model.cases import Case
from scripts.common import time_command
from scripts.site_figures.generated import PLUGINS, Generated, Reading

_WORKLOADS = [f"kernel{number}" for number in range(10)]
_PARAMS = (
    ["cpu/numpy", "cpu/numba", "opencl/kernel", "cuda/cupy", "cuda/kernel"],
    ["float32", "float64"],
    ["1000", "100000"],
)
_MACHINES = {"first": "sm_80", "second": "sm_90"}


def generate(folder: Path, commits: int) -> Generated:
    """Times have 2% of noise, and ratios 0.5%. Each case has one step, and the driver changes twice."""
    noise = random.Random(0)
    steps: dict[Case, tuple[int, float]] = {}

    def reading(position: int, machine: str, case: Case) -> Reading:
        at, factor = steps.get(case) or steps.setdefault(
            case, (noise.randrange(commits), noise.choice([0.8, 1.3]))
        )
        level = factor if position >= at else 1
        seconds, ratio = (level * noise.lognormvariate(0, scatter) for scatter in (0.02, 0.005))
        return Reading(1e-3 * seconds, 1e-7 * level, driver=str(3 * position // commits), ratio=ratio)

    generated = Generated(folder, _WORKLOADS, _PARAMS, _MACHINES)
    generated.make([f"Change number {number} of the generated history" for number in range(commits)], reading)
    return generated


def publish_seconds(generated: Generated, plugins: list[str]) -> float:
    generated.configure(plugins=plugins)
    seconds, done = time_command([sys.executable, "-m", "asv", "publish"], generated.folder, {})
    done.check_returncode()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| Commits | Stock | With the dashboard | Ratio | First view |\n|--:|--:|--:|--:|--:|")
    for commits in args.commits:
        with TemporaryDirectory() as folder:
            generated = generate(Path(folder), commits)
            pairs = [
                (publish_seconds(generated, []), publish_seconds(generated, PLUGINS))
                for _ in range(args.repeats)
            ]
            size = next(Path(folder).glob(".asv/html/dashboard/data/*/overview.js")).stat().st_size
        stock, ours = map(median, zip(*pairs, strict=True))
        print(
            f"| {commits} | {stock:.1f} s | {ours:.1f} s | {ours / stock:.2f} | {size / 1e3:.0f} kB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
