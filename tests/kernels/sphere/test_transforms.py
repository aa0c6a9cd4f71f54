"""The paths of the Numba transforms that the smallest grids do not reach."""

import tracemalloc

import numpy as np
import pytest

from benchmarks.sphere import references
from kernelzoo.sphere import isht, sht
from tests.kernels.devices import open_or_skip, posing
from tests.kernels.sphere.running import in_precision, run

EPS = np.finfo(float).eps


def draw(shape, degrees):
    random = np.random.default_rng(0)
    return random.normal(size=shape), random.normal(size=(*shape[:-2], degrees, degrees, 2)) @ [1, 1j]


def error(found, expected):
    return np.abs(found - expected).max() / np.abs(expected).max()


def check_against_numpy(shape, degrees, tolerance, dtype="float64", **settings):
    field, coefficients = (in_precision(values, dtype) for values in draw(shape, degrees))
    for workload, x, grad_y in (("sht", field, coefficients), ("isht", coefficients, field)):
        wide = {"x": in_precision(x, "float64")}, in_precision(grad_y, "float64")
        found = run(workload, "cpu/numba", {"x": x}, grad_y, lmax=degrees, **settings)
        for label, expected in run(workload, "cpu/numpy", *wide, lmax=degrees, **settings).items():
            assert error(found[label], expected) < tolerance * np.finfo(dtype).eps, (shape, workload, label)


def test_every_number_of_columns_gives_the_fourier_series():
    # Each radix with twiddle factors, parts that outgrow a cache, and large prime factors.
    for columns in [*range(1, 67), 81, 125, 343, 512, 719, 729, 1260, 2047]:
        check_against_numpy((3, columns), min(columns // 2 + 1, 40), 256, grid="legendre-gauss")


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1), ("float64", 1024)])
@pytest.mark.parametrize(
    ("grid", "rows", "degrees"), [("equiangular", 151, 76), ("legendre-gauss", 100, 100), ("lobatto", 98, 97)]
)
def test_what_is_skipped_near_the_poles_is_negligible(grid, rows, degrees, dtype, tolerance):
    check_against_numpy((rows, 200), degrees, tolerance, dtype, grid=grid, norm="schmidt")


@pytest.mark.parametrize("threads", [1, 2, 3, 7, 40])
def test_the_number_of_threads_changes_no_bit(threads):
    variant, device = open_or_skip("cpu/numba")
    field, coefficients = draw((5, 54, 56), 27)
    for module, x, like in ((sht, field, coefficients), (isht, coefficients, field)):
        found, expected = np.full((2, *like.shape), np.nan, like.dtype)
        module.prepare(variant, posing(device, compute_units=threads), x, found)()
        for each, y in zip(x, expected, strict=True):
            module.prepare(variant, posing(device, compute_units=1), each, y)()
        assert (found == expected).all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_nan_where_the_sums_skip_spoils_its_own_field_for_one_call(value):
    variant, device = open_or_skip("cpu/numba")
    field, coefficients = draw((3, 200, 200), 100)
    triangle = np.tri(100, dtype=bool)
    for module, x, at, y, where in (
        (sht, field, (0, -2, 5), np.empty_like(coefficients), triangle),
        (isht, coefficients, (0, 99, 98), np.empty_like(field), ...),
    ):
        layer = module.prepare(variant, posing(device, compute_units=2), x, y)
        x[at] = value
        layer()
        assert np.isnan(y[0][where]).all()
        assert np.isfinite(y[1:]).all()
        x[at] = 0
        layer()
        assert np.isfinite(y).all()


def test_the_rings_beside_the_poles_keep_their_accuracy():
    """Zonal harmonics at a pole are known exactly, and a recurrence in the cosine is at its worst there."""
    variant, device = open_or_skip("cpu/numba")
    x, y = np.zeros((720, 720), complex), np.empty((1440, 1440))
    x[719, 0] = 1
    isht.prepare(variant, device, x, y)()
    cosines = np.cos(np.arange(4) * np.arccos(np.longdouble(-1)) / 1439)
    older, old = 1, cosines
    for degree in range(2, 720):
        older, old = old, ((2 * degree - 1) * cosines * old - (degree - 1) * older) / degree
    assert error(y[:4, 0], np.sqrt(1439 / (4 * np.pi)) * old) < 4096 * EPS


def test_functions_that_start_below_the_smallest_float_come_back():
    """sin(colatitude) ** 800 underflows on rings where degree 2199 is large. Its norm would lack them."""
    variant, device = open_or_skip("cpu/numba")
    x, y = np.zeros((2200, 2200), np.complex64), np.empty((2200, 4400), np.float32)
    x[2199, 800] = 1
    isht.prepare(variant, device, x, y, lmax=2200)()
    squares = references.quadrature(2200) @ np.square(y[:, 0], dtype=float)
    assert squares * 2 * np.pi == pytest.approx(4, rel=0.01)


def test_a_transform_keeps_no_table():
    variant, device = open_or_skip("cpu/numba")
    x, y = draw((360, 720), 180)
    sht.prepare(variant, device, x, y)  # compiles
    tracemalloc.start()
    try:
        sht.prepare(variant, posing(device, compute_units=2), x, y)()
        assert tracemalloc.get_traced_memory()[1] < 2 * x.nbytes
    finally:
        tracemalloc.stop()
