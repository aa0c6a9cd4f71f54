"""The workers' memory between cases, over several passes of thirty cases on one side."""

import psutil

from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.plan import Plan, Sampling
from scripts.common import side_on

PASSES = 6
THIRTY_CASES = Selection(
    tags=["triad", "gemm", "black_scholes"], devices=["cpu/numpy", "cpu/numba", "opencl/kernel"]
)
BRIEF = Plan(sampling=Sampling(warmup=1, iters=1, warmup_seconds=0))


def main() -> None:
    with side_on() as side:
        cases = THIRTY_CASES.apply(side.discover())
        measured, largest = 0, 0
        for _ in range(PASSES):
            for (measurement,) in measure_cases([side], cases, plan=BRIEF):
                measured += measurement.status == "ok"
                workers = psutil.Process().children()
                largest = max(largest, sum(worker.memory_info().rss for worker in workers))
            print(
                f"after {measured:4} cases: {len(workers)} workers, at most {largest / 1e6:.0f} MB together"
            )
            largest = 0


if __name__ == "__main__":
    main()
