"""The product of blocks that all the Numba kernels share, at every size of tile."""

import itertools

import numpy as np
import pytest
from numba import njit

from kernelzoo._block_product import block_product, multiply_blocks, strip_bytes
from kernelzoo._tile import tile_width

GUARD = -7


@njit
def multiply(function, shape, a, b, c):
    multiply_blocks(function, shape, a, b, c, (0, 0, 0, 0))


def assert_right(a, columns, adds):
    """Small whole numbers make every sum exact. Whatever lies around c must stay as it is."""
    (rows, depth), width = a.shape, tile_width(a.dtype)
    b = np.random.default_rng(columns).integers(-9, 9, (depth, columns + width)).astype(a.dtype)
    c = np.full((rows + 6, columns + width), GUARD, a.dtype)
    spare, expected = np.empty(strip_bytes(depth, a.itemsize), np.uint8), c.copy()
    expected[:rows, :columns] = a @ b[:, :columns] + adds * GUARD
    multiply(
        block_product(a.dtype),
        (rows, columns, depth),
        (a.ctypes.data, *a.strides, spare.ctypes.data),
        (b.ctypes.data, b.strides[0], width * b.itemsize, 0),
        (c.ctypes.data, c.strides[0], adds),
    )
    assert np.array_equal(c, expected), (rows, columns, adds)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_every_height_and_width(dtype, order):
    a = np.random.default_rng(0).integers(-9, 9, (13, 19)).astype(dtype, order)
    widths = range(1, tile_width(a.dtype) + 2)
    for rows, columns, adds in itertools.product([*range(1, 8), 13], widths, (0, 1)):
        assert_right(a[:rows], columns, adds)


def test_rows_that_are_copied_because_they_share_sets_of_the_cache():
    a = np.random.default_rng(0).integers(-9, 9, (8, 1024)).astype(np.float32)
    assert_right(a[:, :37], 4 * tile_width(a.dtype) + 3, adds=0)
