"""What the operators keep in memory, and which library they hand their products to."""

import tracemalloc

import numpy as np
import pytest

from tests.kernels.devices import RecordingCuda, open_or_skip, posing
from tests.kernels.problems import Case
from tests.kernels.sphere.running import PARAMETERS, prepare_both, run

NAMES = ["cpu/numpy", "cpu/numba", "opencl/kernel"]


def peak_bytes(workload, name, shapes, **settings):
    """Of preparing and running both passes, beyond the caller's own arrays."""
    variant, device = open_or_skip(name)
    shapes |= {f"grad_{label}": shape for label, shape in shapes.items()}
    arrays = {label: device.upload(np.zeros(shape, np.float32)) for label, shape in shapes.items()}
    on_device = []

    def empty(shape, dtype):
        on_device.append(device.empty(shape, dtype))
        return on_device[-1]

    counted = posing(device, empty=empty, compute_units=2)
    prepare_both(workload, variant, counted, **arrays, **settings)  # compiles
    on_device.clear()
    tracemalloc.start()
    try:
        for launch in prepare_both(workload, variant, counted, **arrays, **settings):
            launch()
        device.sync()
        return tracemalloc.get_traced_memory()[1] + sum(
            each.nbytes for each in on_device if device.xp is None
        )
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", NAMES)
def test_global_attention_needs_no_memory_for_all_its_scores(name):
    field, scores = (1, 2, 64, 128), 4 * (64 * 128) ** 2
    shapes = {"query": field, "y": field} | {
        label: (2,) if "bias" in label else (2, 2) for label in PARAMETERS
    }
    assert peak_bytes("attention", name, shapes) < scores / 6


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("outputs", "keeps"), [(32, True), (16, False)])
def test_a_convolution_keeps_its_intermediate_only_if_it_is_not_fused_and_needs_it(name, outputs, keeps):
    field = (1, 16, 180, 360)
    shapes = {"x": field, "y": (1, outputs, 180, 360), "weight": (outputs, 1, 9), "bias": (outputs,)}
    plain, fused = (
        peak_bytes("disco", name, dict(shapes), theta_cutoff=0.01, groups=16, fused=fused)
        for fused in (False, True)
    )
    # In place of the 36 MiB of the intermediate, a fused layer has a chunk of up to 8 MiB for each pass.
    saved, intermediate = plain - fused, 9 * 4 * np.prod(field)
    assert saved > intermediate / 2 if keeps else abs(saved) < intermediate / 100


def test_a_thread_s_part_of_a_short_ring_is_no_longer_than_the_ring():
    field = (8, 32, 16, 64)
    shapes = {"x": field, "y": field, "weight": (32, 32, 9), "bias": (32,)}
    intermediate = 9 * 4 * np.prod(field)
    assert peak_bytes("disco", "cpu/numba", shapes, theta_cutoff=0.3, fused=True) < 2 * intermediate


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("workload", "size"), [("attention", "13x21_c4"), ("neighborhood_attention", "9x20_c4_tc0.5")]
)
def test_scores_past_the_range_of_exp_do_no_harm(workload, size, name):
    problem = Case(workload, size, "float64").problem()
    inputs = problem.inputs | {"k_bias": problem.inputs["k_bias"] + 3000}  # which cancels in the softmax
    grad_y = inputs.pop("grad_y")
    for label, found in run(workload, name, inputs, grad_y, **problem.scalars).items():
        np.testing.assert_allclose(found, problem.expected[label], atol=1e-6, err_msg=label)


def test_a_device_with_a_blas_compiles_no_product():
    case = Case("disco", "5x6_o2_tc1.1", "float32")
    device, problem = posing(RecordingCuda(), xp=np, empty=np.empty, upload=np.array), case.problem()
    case.prepare("kernel", device, case.arrays(device, problem) | problem.scalars)
    assert {kernel.name for kernel in device.kernels} == {"pack", "unpack", "clear", "expand", "collect"}


@pytest.mark.parametrize(
    ("size", "mixes_first"),
    [("8x16_c4_o2_tc0.9", False), ("8x16_c2_o4_tc0.9", True), ("8x16_to4x8_c4_tc0.9", True)],
)
def test_a_backward_convolution_takes_the_order_with_the_smaller_intermediate(size, mixes_first):
    case, device = Case("disco", size, "float32"), RecordingCuda()
    problem = case.problem()
    case.prepare("kernel", device, case.arrays(device, problem) | problem.scalars)
    assert any(kernel.name == "collect" for kernel in device.kernels) == mixes_first
