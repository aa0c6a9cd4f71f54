"""Time each application in Numba beside NumPy and the libraries that specialise in it.

Each contender is a side, and their blocks alternate. Every result is checked first.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.common import DTYPES
from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Plan, Sampling, Schedule
from scripts.common import Ratio, by_block, opened, peer_python, side_on, timings

PLANS = {
    "styles": Plan(schedule=Schedule(blocks=5), sampling=Sampling(warmup=1, iters=None, block_seconds=0.2)),
    "default": Plan(schedule=Schedule(blocks=9), sampling=Sampling(iters=None, block_seconds=0.05)),
}
OURS = "numba"
# The variants of scripts/peers/applications.py.
PEERS = {
    "black_scholes": ["jax"],
    "rambo": ["jax"],
    "l2_norm": ["jax"],
    "pairwise_distance": ["jax", "faiss-blas", "faiss-direct", "scipy"],
    "gpairs": ["corrfunc"],
    "knn": ["faiss-blas", "faiss-direct", "intel-brute", "sklearn-brute"],
    "kmeans": ["faiss-blas", "faiss-direct", "intel", "sklearn"],
    "dbscan": ["intel-brute", "sklearn-brute", "sklearn-kd_tree"],
    "pca": ["intel", "sklearn"],
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.application_speed", description=__doc__)
    libraries = "jax, faiss-cpu, Corrfunc and scikit-learn-intelex"
    parser.add_argument("python", type=peer_python, help=f"a Python that has {libraries}")
    parser.add_argument("--name", nargs="+", choices=PEERS, default=list(PEERS), help="all nine by default")
    parser.add_argument("--dtype", nargs="+", choices=DTYPES, default=DTYPES)
    parser.add_argument("--preset", choices=PLANS, default="styles")
    args = parser.parse_args(arguments)
    with side_on() as side:
        cases = Selection(preset=args.preset, tags=args.name, devices=[f"cpu/{OURS}"]).apply(side.discover())
    rows = [["workload", "dtype", "peer", f"{OURS} ms", "peer ms", "speed-up", "range"]]
    for case in cases:
        if case.dtype in args.dtype:
            rows += _compare(case, args.python, PLANS[args.preset])
    show(aligned(rows, text_columns=3))


def _compare(case: Case, python: str, plan: Plan) -> Iterator[list[str]]:
    method = ".".join(["applications", *case.benchmark.split(".")[-2:]])
    case = replace(case, benchmark=method, shares_process=False)  # so that the references take turns
    peers = PEERS[case.workload]
    with opened(
        *(side_on("scripts/peers", device=f"cpu/{name}") for name in (OURS, "numpy")),
        *(side_on("scripts/peers", python, device=f"cpu/{name}") for name in peers),
    ) as sides:
        ours, *others = timings(sides, case, plan)
    for name, timing in zip(["numpy", *peers], others, strict=True):
        if timing:
            yield [case.workload, case.dtype, name, *Ratio(by_block(ours), by_block(timing)).cells()]


if __name__ == "__main__":
    main()
