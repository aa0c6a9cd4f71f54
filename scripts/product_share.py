"""The backward passes that are mostly matrix products, beside the time of those products at OpenBLAS's rate.

That rate is the one of a large square product in float32, whose blocks alternate with those of the pass.
"""

import math

from benchmarks.sphere.sizes import Size
from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Checking, Plan, Sampling, Schedule
from kernelwatch.model.sources import TIMING_CLASSES
from scripts.common import Ratio, by_block, opened, side_on, timings

CASES = [("disco", "180x360_c64_tc0.03"), ("attention", "45x90_c64")]
ORDER = 1024  # of the square product
ROUNDS, OURS = 9, "cpu/numba"
PLAN = Plan(
    checking=Checking(uses_reference=False),
    schedule=Schedule(blocks=1),
    sampling=Sampling(warmup=1, iters=None, block_seconds=0.2),
)
_FUNCTIONS = 9  # of the convolution's basis


def multiply_adds(workload: str, size: Size) -> int:
    """Of the products of a backward pass on one grid. A convolution's filters are not among them."""
    points, planes = math.prod(size.target), size.batch * size.channels
    if workload == "disco":  # the gradients of the input and of the weight
        return 2 * planes * _FUNCTIONS * size.outputs // size.groups * points
    # The scores and four gradients for each pair of points, and two gradients for each of four projections.
    return planes * points * (5 * points + 8 * size.channels)


def main() -> None:
    rows = [["workload", "size", "ms", "products' ms", "share", "range"]]
    square = _case("gemm.Product.time_forward", "gemm", "cpu/openblas", f"{ORDER}x{ORDER}x{ORDER}_f32")
    with opened(
        side_on("scripts/peers", device=OURS), side_on("scripts/peers", device="cpu/openblas")
    ) as sides:
        for workload, size in CASES:
            case = _case(f"sphere.{workload.title()}.time_backward", workload, OURS, size)
            timings(sides[:1], case, Plan(schedule=Schedule(blocks=0)))  # checks ours
            squares = multiply_adds(workload, Size.parse(size)) / ORDER**3
            rounds = [(_seconds(sides[0], case), squares * _seconds(sides[1], square)) for _ in range(ROUNDS)]
            rows.append([workload, size, *Ratio(*zip(*rounds, strict=True)).cells()])
    show(aligned(rows, text_columns=2))


def _case(method: str, workload: str, device: str, size: str) -> Case:
    return Case(method, None, workload, device, "float32", size, source=TIMING_CLASSES)


def _seconds(side: Side, case: Case) -> float:
    return by_block(timings([side], case, PLAN)[0])[0]


if __name__ == "__main__":
    main()
