"""Time the spherical operators beside torch-harmonics, in float32.

Each contender is a side, and their blocks alternate. Every result is checked first.
"""

import argparse
from collections.abc import Iterator

from benchmarks.common import DEVICES
from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Checking, Plan, Sampling, Schedule
from kernelwatch.model.sources import TIMING_CLASSES
from scripts.common import Ratio, by_block, opened, peer_python, side_on, timings

CASES = [
    ("sht", "180x360_b8"),
    ("isht", "180x360_b8"),
    ("sht", "360x720"),
    ("disco", "180x360_c64_tc0.03"),
    ("disco", "180x360_c64_tc0.03_fused"),
    ("neighborhood_attention", "180x360_c64_tc0.017"),
    ("attention", "45x90_c64"),
]
PEER = "torch-harmonics"
PLAN = Plan(
    checking=Checking(uses_reference=False), sampling=Sampling(warmup=1, iters=None, block_seconds=0.25)
)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m scripts.sphere_speed", description=__doc__)
    parser.add_argument("python", type=peer_python, help=f"a Python that has {PEER}")
    parser.add_argument(
        "--device", nargs="+", choices=DEVICES, default=["cpu/numba"], help="our variants (%(default)s)"
    )
    parser.add_argument("--name", default="", help="only the cases whose workload_size contains this")
    parser.add_argument("--rounds", type=int, default=7, help="blocks of each contender (%(default)s)")
    args = parser.parse_args()
    args.cases = [case for case in CASES if args.name in "_".join(case)]
    if not args.cases:
        parser.error(f"--name {args.name} is in none of: {', '.join(map('_'.join, CASES))}")
    if args.rounds < 1:
        parser.error(f"--rounds is {args.rounds}; expected 1 or more")
    return args


def main() -> None:
    args = _parse_arguments()
    rows = [["workload", "size", "pass", "contender", "ms", f"{PEER} ms", "speed-up", "range"]]
    with opened(
        side_on("scripts/peers", args.python, device=f"cpu/{PEER}"),
        *(side_on("scripts/peers", device=device) for device in args.device),
    ) as sides:
        for workload, size in args.cases:
            rows += _compare(sides, args.device, workload, size, args.rounds)
    show(aligned(rows, text_columns=4))


def _compare(
    sides: list[Side], names: list[str], workload: str, size: str, rounds: int
) -> Iterator[list[str]]:
    for direction in ("forward", "backward"):
        method = f"sphere.{workload.title().replace('_', '')}.time_{direction}"
        case = Case(method, None, workload, "cpu/numba", "float32", size, source=TIMING_CLASSES)
        timings(sides[1:], case, Plan(schedule=Schedule(blocks=0)))  # checks ours
        peer, *others = timings(sides, case, PLAN.with_schedule(blocks=rounds))
        for name, timing in zip(names, others, strict=True):
            if timing:
                yield [workload, size, direction, name, *Ratio(by_block(timing), by_block(peer)).cells()]


if __name__ == "__main__":
    main()
