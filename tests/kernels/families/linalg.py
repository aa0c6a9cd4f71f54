import numpy as np

from kernelzoo.linalg import gemm, triad
from kernelzoo.linalg.gemm._kernel import TILINGS
from tests.kernels.families import USUAL_VARIANTS, Problem, Workload


def triad_problem(random, size, dtype):
    b, c = random.uniform(1, 2, (2, size)).astype(dtype)
    return Problem({"b": b, "c": c}, {"a": b + 0.3 * c.astype(float)}, {"scalar": 0.3}, tolerance=2)


def gemm_problem(random, size, dtype):
    m, n, k = size
    # With a mean of zero, the few sums of a tiny product could all cancel.
    a, b = (random.uniform(-0.5, 1, shape).astype(dtype) for shape in ((m, k), (k, n)))
    return Problem({"a": a, "b": b}, {"c": a.astype(float) @ b}, {}, tolerance=2 * k**0.5)


def triad_builds(is_gpu, dtype):
    yield 4099, {}
    if not is_gpu:
        yield 4099, {"kernelzoo.linalg.triad._kernel.CACHE_BYTES": 0}


def gemm_builds(is_gpu, dtype):
    if not is_gpu:
        yield (13, 35, 259), {}
        return
    itemsize = np.dtype(dtype).itemsize
    for tiling in TILINGS[itemsize]:
        only = {"kernelzoo.linalg.gemm._kernel.TILINGS": {itemsize: (tiling,)}}
        yield (tiling.rows - 1, 5, 2 * tiling.depth + 1), only
        yield (3, tiling.columns + 4, tiling.depth + 4), only  # rows of whole 16-byte chunks


WORKLOADS = {
    "triad": Workload(triad, triad_problem, USUAL_VARIANTS, (1, 15, 16, 4097, 3_000_001), triad_builds),
    "gemm": Workload(
        gemm,
        gemm_problem,
        USUAL_VARIANTS,
        ((1, 1, 1), (1, 70, 3), (67, 1, 5), (7, 17, 257), (132, 260, 36), (601, 555, 515), (4201, 19, 2)),
        gemm_builds,
    ),
}
