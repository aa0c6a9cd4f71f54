import numpy as np

from benchmarks.weather.reference import Reference
from kernelzoo.weather import gtbench
from tests.kernels.families import USUAL_VARIANTS, Problem, Workload

SCHEME = {"spacing": (0.3, 0.4, 0.25), "dt": 0.05, "diffusivity": 0.05}


def gtbench_problem(random, size, dtype):
    nx, ny, nz, case, steps = size
    q, u, v, w = random.uniform(-1, 1, (4, ny, nz, nx)).astype(dtype)
    velocity = {"u": u, "v": v, "w": np.concatenate([w, w[:, :1]], axis=1)}
    reference = Reference(**SCHEME, velocity={name: each.astype(float) for name, each in velocity.items()})
    expected = reference.solve(case, q.astype(float), steps)
    scalars = {**SCHEME, "case": case, "steps": steps}
    return Problem({"q": q, **velocity}, {"out": expected}, scalars, tolerance=12 * steps**0.5)


def gtbench_builds(is_gpu, dtype):
    # Past one group along x and y, and past one chunk of levels. The three cases reach every kernel.
    nx, ny = (33, 5) if is_gpu else (35, 3)
    for case in ("hadv", "vadv", "advdiff"):
        yield (nx, ny, 9, case, 1), {}
    if not is_gpu:  # rows of whole vectors have a build of their own; these take several strips
        yield (48, 3, 4, "advdiff", 1), {"kernelzoo.weather.gtbench._kernel._STRIP": 2}


WORKLOADS = {
    "gtbench": Workload(
        gtbench,
        gtbench_problem,
        (*USUAL_VARIANTS, "cpu/gt4py", "cpu/cxx", "cuda/gt4py"),
        tuple(
            (nx, ny, nz, "advdiff", steps)
            for nx, ny, nz, steps in [
                (3, 3, 3, 2),
                (17, 4, 8, 3),
                (16, 7, 17, 1),
                (66, 13, 5, 4),
                (301, 26, 31, 1),
            ]
        ),
        gtbench_builds,
    ),
}
