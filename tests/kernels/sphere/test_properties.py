"""What must hold for any grid, size and setting, with no reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.sphere.running import PARAMETERS, TRANSFORM_VARIANTS, VARIANTS, open_variant, run

few = settings(max_examples=12)
grids = st.sampled_from(["equiangular", "legendre-gauss", "lobatto"])
randoms = st.integers(0, 2**32).map(np.random.default_rng)
small = st.integers(1, 3)


@st.composite
def transforms(draw):
    """A field, coefficients and settings, with a truncation that the grid resolves."""
    rows, columns, grid, random = (
        draw(st.integers(2, 40)),
        draw(st.integers(1, 50)),
        draw(grids),
        draw(randoms),
    )
    resolved = {"equiangular": (rows + 1) // 2, "legendre-gauss": rows, "lobatto": rows - 1}[grid]
    most = min(resolved, (columns + 1) // 2)
    degrees = most - draw(st.integers(0, most - 1))
    leading = tuple(draw(st.lists(small, max_size=2)))
    options = {"grid": grid, "csphase": draw(st.booleans()), draw(st.sampled_from(["lmax", "mmax"])): degrees}
    options["norm"] = draw(st.sampled_from(["ortho", "four-pi", "unnorm", "schmidt"]))
    coefficients = random.normal(size=(*leading, degrees, degrees, 2)) @ [1, 1j]
    return random.normal(size=(*leading, rows, columns)), coefficients, options


@st.composite
def layers(draw, workload):
    """Inputs, the output's gradient, settings, and the columns that both grids share."""
    random, length, batch, parts = draw(randoms), draw(st.integers(3, 20)), draw(small), draw(small)
    phases = [draw(small), 1]
    if workload == "neighborhood_attention" and draw(st.booleans()):
        phases.reverse()
    source, target = ((draw(st.integers(4, 9)), length * count) for count in phases)
    channels, outputs, depth = (parts * draw(small) for _ in range(3))
    options = {"grid_in": draw(grids), "grid_out": draw(grids)}
    if workload != "attention":
        options["theta_cutoff"] = draw(st.floats(1.25, 2))
    if workload == "disco":
        kernel_shape = (draw(st.integers(1, 4)), draw(small))
        options |= {"groups": parts, "kernel_shape": kernel_shape, "fused": draw(st.booleans())}
        options["basis_norm_mode"] = draw(st.sampled_from(["mean", "nodal", "none"]))
        weight = (outputs, channels // parts, np.prod(kernel_shape))
        shapes = {"x": (batch, channels, *source), "weight": weight, "bias": (outputs,)}
    else:
        options["num_heads"] = parts
        shapes = dict.fromkeys(("key", "value"), (batch, channels, *source))
        shapes["query"] = (batch, channels, *target)
        matrices = [(depth, channels), (depth, channels), (outputs, channels), (outputs, outputs)]
        shapes |= zip(PARAMETERS, (each for shape in matrices for each in (shape, shape[:1])), strict=True)
    inputs = {name: random.normal(0, 0.5, shape) for name, shape in shapes.items()}
    return inputs, random.normal(size=(batch, outputs, *target)), options, length


def inner(first, second):
    return np.vdot(first, second).real


@pytest.mark.parametrize("name", TRANSFORM_VARIANTS)
@few
@given(transforms())
def test_a_transform_undoes_its_inverse_but_for_what_that_ignores(name, drawn):
    field, coefficients, options = drawn
    expected = np.tril(coefficients)
    expected[..., 0] = expected[..., 0].real
    coefficients[expected == 0] = np.nan
    synthesised = run("isht", name, {"x": coefficients}, field, **options)["y"]
    np.testing.assert_allclose(
        run("sht", name, {"x": synthesised}, expected, **options)["y"], expected, atol=1e-11
    )


@pytest.mark.parametrize("name", TRANSFORM_VARIANTS)
@pytest.mark.parametrize("workload", ["sht", "isht"])
@few
@given(transforms())
def test_a_transform_s_backward_pass_is_its_adjoint(workload, name, drawn):
    x, grad_y = drawn[:2] if workload == "sht" else drawn[1::-1]
    found = run(workload, name, {"x": x}, grad_y, **drawn[2])
    assert inner(found["y"], grad_y) == pytest.approx(inner(x, found["grad_x"]), abs=1e-9)


@pytest.mark.parametrize("name", TRANSFORM_VARIANTS)
@few
@given(transforms(), st.integers(1, 50))
def test_a_shift_in_longitude_turns_the_phase_of_each_order(name, drawn, shift):
    field, coefficients, options = drawn
    phases = np.exp(-2j * np.pi * shift * np.arange(coefficients.shape[-1]) / field.shape[-1])
    plain = run("sht", name, {"x": field}, coefficients, **options)
    shifted = run("sht", name, {"x": np.roll(field, shift, -1)}, coefficients * phases, **options)
    np.testing.assert_allclose(shifted["y"], plain["y"] * phases, atol=1e-11)
    np.testing.assert_allclose(shifted["grad_x"], np.roll(plain["grad_x"], shift, -1), atol=1e-11)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("workload", ["disco", "attention", "neighborhood_attention"])
class TestLayers:
    @pytest.fixture(autouse=True)
    def present(self, name):
        open_variant(name)

    @settings(few, max_examples=6)
    @given(data=st.data())
    def test_the_backward_pass_is_the_adjoint_of_the_derivative(self, workload, name, data):
        (inputs, grad_y, options, _), random, step = data.draw(layers(workload)), data.draw(randoms), 1e-6
        directions = {label: random.normal(size=values.shape) for label, values in inputs.items()}
        behind, here, ahead = (
            run(
                workload,
                name,
                {label: inputs[label] + way * directions[label] for label in inputs},
                grad_y,
                **options,
            )
            for way in (-step, 0, step)
        )
        claimed = sum(inner(here[f"grad_{label}"], directions[label]) for label in inputs)
        assert inner(ahead["y"] - behind["y"], grad_y) / (2 * step) == pytest.approx(
            claimed, rel=1e-7, abs=1e-6
        )

    @settings(few, max_examples=6)
    @given(data=st.data(), steps=st.integers(1, 20))
    def test_both_passes_commute_with_a_shift_in_longitude(self, workload, name, data, steps):
        inputs, grad_y, options, length = data.draw(layers(workload))

        def shifted(values):
            return np.roll(values, steps * values.shape[-1] // length, -1) if values.ndim == 4 else values

        plain = run(workload, name, inputs, grad_y, **options)
        moved = {label: shifted(values) for label, values in inputs.items()}
        for label, found in run(workload, name, moved, shifted(grad_y), **options).items():
            np.testing.assert_allclose(
                found, shifted(plain[label]), atol=1e-10, equal_nan=False, err_msg=label
            )
