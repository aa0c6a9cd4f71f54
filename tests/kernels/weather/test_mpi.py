"""The domain split over MPI ranks."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.weather.studies.distributed import ANY_RANK_COUNT
from kernelzoo.weather import gtbench
from kernelzoo.weather.gtbench._subdomain import choose_split
from tests.kernels.devices import open_or_skip, run_python
from tests.kernels.families.weather import SCHEME
from tests.kernels.problems import Case
from tests.kernels.weather.fields import solved
from tests.kernels.weather.mpi import MPI_VARIABLES, mpiexec_or_skip
from tests.kernels.weather.on_ranks import RUNS, SPLITS


def subdomain_at(row, column, size, split):
    grid = SimpleNamespace(coords=(row, column))
    ranks = SimpleNamespace(size=split[0] * split[1], Create_cart=lambda *_, **__: grid)
    return gtbench.Subdomain(ranks, size, split)


@pytest.mark.slow
def test_the_field_is_that_of_a_single_process():
    mpiexec, variables = mpiexec_or_skip(), {"NUMBA_NUM_THREADS": "1", **ANY_RANK_COUNT, **MPI_VARIABLES}
    Case("gtbench", (3, 3, 3, "advdiff", 1), "float32").check(*open_or_skip("cpu/numba"))  # compiles it once
    # Started through mpi4py, a rank that fails ends the others.
    printed = run_python(
        "-m", "mpi4py", "-m", "tests.kernels.weather.on_ranks", under=(mpiexec, "-n", "4"), **variables
    )
    distances = re.findall(r"(\d+) ranks differ by (\S+)", printed)  # MPI may print notices of its own
    assert distances == [(str(ranks), "0.0") for ranks, _, _ in SPLITS for _ in RUNS]


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 9), st.integers(0, 9))
def test_every_cell_has_one_owner_who_has_three_cells_a_side(px, py, spare_x, spare_y):
    nx, ny = 3 * px + spare_x, 3 * py + spare_y
    cells, owned = np.arange(ny * 3 * nx).reshape(ny, 3, nx), []
    for row, column in np.ndindex(py, px):
        subdomain = subdomain_at(row, column, (nx, ny, 3), (px, py))
        own = subdomain.cut(cells)[subdomain.own]
        assert min(own.shape) >= 3
        owned += own.ravel().tolist()
    assert sorted(owned) == list(range(cells.size))


@pytest.mark.parametrize(
    ("size", "ranks", "split"),
    [
        ((128, 128, 60), 2, (1, 2)),
        ((128, 128, 60), 64, (8, 8)),
        ((40, 5, 3), 4, (4, 1)),
        ((6, 6, 3), 4, (2, 2)),
    ],
)
def test_the_default_split_fits_and_has_few_halo_cells(size, ranks, split):
    assert choose_split(size, ranks) == split


@pytest.mark.parametrize(
    ("size", "ranks", "split", "message"),
    [
        ((5, 50, 8), 4, (2, 2), "5x50x8 cannot be split 2x2: .* at least 3 cells a side, .* split is 1x16"),
        ((9, 9, 8), 5, None, "9x9x8 cannot be split over 5 ranks: .* split is 3x3"),
        ((9, 9, 8), 4, (1, 3), "the split is 1x3; its two numbers must multiply to 4"),
        ((9, 9, 8), 4, (-2, -2), "the split is -2x-2"),
        ((9, 9, 2), 1, None, "the domain is 9x9x2; it needs at least 3 cells a side"),
    ],
)
def test_a_split_that_does_not_fit_is_refused_with_the_limit(size, ranks, split, message):
    with pytest.raises(ValueError, match=message):
        gtbench.Subdomain(SimpleNamespace(size=ranks), size, split)


def test_a_rank_must_pass_its_own_part_to_a_variant_on_the_host():
    arguments = {"case": "hdiff", "subdomain": subdomain_at(0, 0, (8, 8, 3), (1, 2)), **SCHEME}
    whole = {"q": np.zeros((8, 3, 8))}
    with pytest.raises(ValueError, match=r"q has shape \(8, 3, 8\); expected \(10, 3, 8\)"):
        solved(*open_or_skip("cpu/numpy"), "float32", whole, **arguments)
    with pytest.raises(NotImplementedError, match="over MPI has no opencl/kernel variant; it has: cpu/numpy"):
        solved(*open_or_skip("opencl/kernel"), "float32", whole, **arguments)
