"""Each application in Numba beside NumPy, and beside scikit-learn or SciPy where they have it."""

import argparse
from dataclasses import replace
from statistics import geometric_mean, median

from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Plan, Sampling, Schedule
from scripts.common import Ratio, by_block, opened, side_on, timings

PLANS = {
    "styles": Plan(schedule=Schedule(blocks=3), sampling=Sampling(warmup=1, block_seconds=1)),
    "default": Plan(schedule=Schedule(blocks=9), sampling=Sampling(iters=None, block_seconds=0.1)),
}
OURS = "numba"
LIBRARIES = {
    "pairwise_distance": ["cdist"],
    "knn": ["brute"],
    "kmeans": ["lloyd", "elkan"],
    "dbscan": ["brute", "kd_tree"],
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="all nine by default")
    parser.add_argument("--preset", choices=PLANS, default="styles")
    args = parser.parse_args(arguments)
    selection = Selection(
        preset=args.preset, tags=args.workloads or ["applications"], devices=[f"cpu/{OURS}"]
    )
    with side_on() as side:
        cases = selection.apply(side.discover())
    rows = [["workload", "dtype", "numba ms", "numpy ms", "over numpy", "range"]]
    rows[0] += ["library ms", "over library", "range"]
    speed_ups: dict[str, list[float]] = {}
    for case in cases:
        numpy, library = _compare(case, PLANS[args.preset])
        speed_ups.setdefault(case.dtype, []).append(median(numpy.speed_ups))
        beside_library = library.cells()[1:] if library.peer_seconds else ["", "", ""]
        rows.append([case.workload, case.dtype, *numpy.cells(), *beside_library])
    for dtype, each in speed_ups.items():
        rows.append(["geometric mean", dtype, "", "", f"{geometric_mean(each):.2f}x", "", "", "", ""])
    show(aligned(rows, text_columns=2))
    if any(case.workload == "kmeans" for case in cases):
        print("The result of scikit-learn's kmeans is not checked.")


def _compare(case: Case, plan: Plan) -> tuple[Ratio, Ratio]:
    """In each block a library counts with its best time, by its best algorithm."""
    algorithms = LIBRARIES.get(case.workload, [])
    suite = "scripts/peers" if algorithms else "benchmarks"
    if algorithms:
        case = replace(case, benchmark=".".join(["applications", *case.benchmark.split(".")[-2:]]))
    with opened(*(side_on(suite, device=f"cpu/{each}") for each in (OURS, "numpy", *algorithms))) as sides:
        if case.workload == "kmeans":
            timings(sides[:2], case, Plan(schedule=Schedule(blocks=0)))  # checks ours
            plan = plan.with_checking(uses_reference=False)
        ours, numpy, *libraries = timings(sides, case, plan)
    best = list(map(min, zip(*(by_block(each, min) for each in libraries), strict=True)))
    return Ratio(by_block(ours), by_block(numpy)), Ratio(by_block(ours), best)


if __name__ == "__main__":
    main()
