"""Run by `test_mpi.py` under mpiexec: prints each split's distance from the single-process field."""

import numpy as np

from kernelwatch.worker.devices import open_device
from kernelzoo.weather import gtbench
from tests.kernels.problems import Case
from tests.kernels.weather.fields import solved

# Ranks, split and size. Few of the sizes divide evenly, and some leave a rank only three cells.
SPLITS = [
    (1, (1, 1), (9, 8, 4)),
    (2, (1, 2), (16, 16, 4)),
    (2, (2, 1), (7, 5, 3)),
    (3, (3, 1), (41, 3, 4)),
    (4, (2, 2), (7, 9, 5)),
    (4, (1, 4), (5, 14, 4)),
    (4, (4, 1), (12, 4, 3)),
    (4, None, (35, 11, 4)),
]
RUNS = [
    ("numba", "float32", "advdiff", 2),
    ("numpy", "float64", "advdiff", 1),
    ("numpy", "float32", "rkadv", 1),
]


def main():
    from mpi4py import MPI  # here, since importing it starts MPI

    world, device = MPI.COMM_WORLD, open_device("cpu")
    for ranks, split, size in SPLITS:
        group = world.Split(world.rank < ranks)
        for variant, dtype, case, steps in RUNS if world.rank < ranks else ():
            given = Case("gtbench", (*size, case, steps), dtype).problem()
            subdomain = gtbench.Subdomain(group, size, split)
            parts = {name: subdomain.cut(values) for name, values in given.inputs.items()}
            part = solved(variant, device, dtype, parts, **given.scalars, subdomain=subdomain)
            whole, alone = (
                subdomain.gather(part),
                solved(variant, device, dtype, given.inputs, **given.scalars),
            )
            assert np.array_equal(part, subdomain.cut(alone)), f"the halos of {split} are stale"
            if world.rank == 0:
                print(f"{ranks} ranks differ by {np.abs(whole - alone).max()}", flush=True)


if __name__ == "__main__":
    main()
