"""Every variant against outputs and gradients that torch-harmonics computed in float64."""

import numpy as np
import pytest

from kernelzoo.sphere._filters import filter_table
from kernelzoo.sphere._grids import make_grid
from kernelzoo.sphere._neighbourhoods import find_neighbourhoods
from tests.kernels.sphere.running import TRANSFORM_VARIANTS, VARIANTS, in_precision, run

SETTINGS = ("grid", "norm", "csphase", "grid_in", "grid_out", "basis_norm_mode", "groups", "num_heads")
DEFAULTED = ("lmax", "mmax", "theta_cutoff")  # stored as requested, with 0 for the default
both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


def settings_of(stored):
    settings = {name: stored[name].item() for name in SETTINGS if name in stored}
    settings |= {name: stored[f"{name}_arg"].item() or None for name in DEFAULTED if name in stored}
    if "kernel_shape" in stored:
        settings["kernel_shape"] = tuple(stored["kernel_shape"])
    return settings


def check(golden_file, name, dtype, **more):
    stored = dict(np.load(golden_file))
    inputs = {label: in_precision(stored[label], dtype) for label in stored if f"grad_{label}" in stored}
    grad_y = in_precision(stored["gy"], dtype)
    for label, found in run(stored["op"].item(), name, inputs, grad_y, **settings_of(stored), **more).items():
        bound = 1e-10 if dtype == "float64" else 1e-5 * max(1, np.abs(stored[label]).max())
        np.testing.assert_allclose(found, stored[label], rtol=0, atol=bound, err_msg=label)


@pytest.mark.golden("sht_*.npz", "isht_*.npz")
@both_dtypes
@pytest.mark.parametrize("name", TRANSFORM_VARIANTS)
def test_transform(golden_file, name, dtype):
    check(golden_file, name, dtype)


@pytest.mark.golden("disco_*.npz")
@both_dtypes
@pytest.mark.parametrize("fused", [False, True], ids=["kept", "fused"])
@pytest.mark.parametrize("name", VARIANTS)
def test_convolution(golden_file, name, dtype, fused):
    check(golden_file, name, dtype, fused=fused)


@pytest.mark.golden("attention_*.npz", "neighborhood_attention_*.npz")
@both_dtypes
@pytest.mark.parametrize("name", VARIANTS)
def test_attention(golden_file, name, dtype):
    check(golden_file, name, dtype)


@pytest.mark.golden("sht_*.npz")
def test_grid(golden_file):
    stored = np.load(golden_file)
    grid = make_grid("grid", stored["grid"].item(), stored["x"].shape)
    np.testing.assert_allclose(grid.colatitudes, stored["theta"], rtol=0, atol=1e-13)
    np.testing.assert_allclose(grid.weights, stored["quad_weights"], rtol=0, atol=1e-13)


@pytest.mark.golden("disco_*.npz")
def test_filter_table(golden_file):
    stored = np.load(golden_file)
    settings = settings_of(stored)
    source = make_grid("grid_in", settings["grid_in"], stored["x"].shape)
    target = make_grid("grid_out", settings["grid_out"], stored["y"].shape)
    near = find_neighbourhoods(source, target, settings["theta_cutoff"])
    table = filter_table(near, source, settings["kernel_shape"], settings["basis_norm_mode"])
    phases = source.columns // target.columns
    columns = near.pattern.shifts * phases + near.pattern.rings % phases
    found, expected = np.full((2, table.shape[1], target.rows, source.rows, source.columns), np.nan)
    found[:, near.pattern.owners, near.rows, columns] = table.T
    expected[tuple(stored["psi_idx"])] = stored["psi_vals"]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)  # NaN marks what lies outside the support
