"""Arrays with several roles, memory that was used before, and processes that were forked."""

import multiprocessing

import ml_dtypes
import numpy as np
import pytest

from kernelzoo.sphere import sht
from tests.kernels.devices import open_or_skip, posing
from tests.kernels.problems import Case
from tests.kernels.sphere.running import VARIANTS, open_variant, prepare_both

TIES = {"k_weights": "q_weights", "v_weights": "q_weights", "k_bias": "q_bias", "proj_bias": "v_bias"}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", VARIANTS)
def test_tied_parameters_get_the_sum_of_their_gradients(name, dtype):
    variant, device = open_variant(name)
    case = Case("attention", "4x6_b2_c4_h2", dtype)
    problem = case.problem()
    arrays = case.arrays(device, problem)
    for role, owner in TIES.items():
        arrays[f"grad_{role}"] = arrays[f"grad_{owner}"]
        problem.expected[f"grad_{owner}"] += problem.expected.pop(f"grad_{role}")
    forward, backward = prepare_both("attention", variant, device, **arrays, **problem.scalars)
    for launch in (forward, backward, backward):
        launch()
    for label, expected in problem.expected.items():
        half_an_epsilon, in_float32 = float(ml_dtypes.finfo(dtype).eps) / 2, 2e-6 * problem.largest[label]
        found = device.read(arrays[label]).astype(float)
        np.testing.assert_allclose(found, expected, half_an_epsilon, in_float32, err_msg=label)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize(
    ("workload", "size"),
    [
        ("disco", "11x36_to4x12_c3_o1_tc0.45"),
        ("disco", "9x34_to8x17_c2_o14_g2_tc0.6_fused"),
        ("disco", "13x70_c5_tc0.4_fused"),
        ("attention", "9x30_to7x10_c6_h2"),
        ("neighborhood_attention", "11x36_to4x12_c3_tc0.2"),
        ("neighborhood_attention", "6x17_to9x51_c5_o2_tc0.5"),
    ],
)
def test_results_repeat_bit_for_bit_whatever_fresh_memory_holds(workload, size, name):
    variant, device = open_variant(name)
    case = Case(workload, size, "float32")
    problem = case.problem()

    def results(byte):
        def empty(shape, dtype):
            array = device.empty(shape, dtype)
            device.fill_bytes(array, byte)
            return array

        arrays = case.arrays(device, problem)
        case.prepare(variant, posing(device, empty=empty), arrays | problem.scalars)()
        return {label: device.read(arrays[label]).tobytes() for label in problem.expected}

    assert results(0) == results(0xFF)  # which is NaN


@pytest.mark.filterwarnings("ignore:.* is multi-threaded")
def test_a_transform_runs_in_a_forked_process():
    variant, device = open_or_skip("cpu/numba")
    x, y = np.ones((2, 8, 16), np.float32), np.empty((2, 4, 4), np.complex64)
    layer = sht.prepare(variant, posing(device, compute_units=2), x, y)
    layer()
    child = multiprocessing.get_context("fork").Process(target=layer)
    child.start()
    child.join(20)
    status = child.exitcode
    child.kill()
    assert status == 0
