"""The pairing of mirrored neighbours. The convolution's own tests show that its results are right."""

import numpy as np
import pytest

from kernelzoo.sphere._filters import filter_table
from kernelzoo.sphere._grids import make_grid
from kernelzoo.sphere._neighbourhoods import find_neighbourhoods
from kernelzoo.sphere._steps.numba.mirrors import mirrored


def filters_of(kernel_shape):
    grid = make_grid("grid_in", "equiangular", (1, 1, 180, 360))
    near = find_neighbourhoods(grid, grid, 0.03)
    return near.pattern, filter_table(near, grid, kernel_shape, "mean")


def paired_entries(pattern, table):
    return (mirrored(pattern, table).pair_ends - pattern.starts[:-1]).sum()


@pytest.mark.parametrize("kernel_shape", [(3, 3), (1, 1), (2, 3), (4, 3)])
def test_nearly_every_neighbour_off_the_meridian_is_paired(kernel_shape):
    pattern, table = filters_of(kernel_shape)
    assert paired_entries(pattern, table) >= 0.95 * np.count_nonzero(pattern.shifts % 180)


def test_filters_without_symmetry_are_not_paired():
    pattern, table = filters_of((3, 3))
    assert paired_entries(pattern, table + 1e-9 * np.random.default_rng(0).normal(size=table.shape)) == 0
