"""float16 and bfloat16 storage."""

import ml_dtypes
import numpy as np
import pytest

from kernelzoo.sphere._steps import Cut, open_steps
from tests.kernels.devices import RecordingCuda
from tests.kernels.problems import Case
from tests.kernels.sphere.running import VARIANTS, open_variant, run

pytestmark = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


@pytest.mark.filterwarnings("ignore:.* encountered in")
@pytest.mark.parametrize("name", VARIANTS)
def test_every_value_widens_exactly_and_every_tie_rounds_to_even(name, dtype):
    variant, device = open_variant(name)
    steps = open_steps(variant, device, np.dtype(dtype))
    stored = np.arange(2**16, dtype=np.uint16).view(dtype)
    exact = stored.astype(np.float32)
    rings = device.empty((1, 1, exact.size), np.float32)
    steps.pack(device.upload(stored), rings, Cut(exact.size, exact.size))()
    np.testing.assert_array_equal(device.read(rings).ravel(), exact)

    ties = np.append(exact[:-1] / 2 + exact[1:] / 2, np.float32(65520))  # the last overflows float16
    values = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), 3 * exact])
    field = device.empty(values.size, dtype)
    steps.unpack(device.upload(values.reshape(1, 1, -1)), field, Cut(values.size, values.size))()
    np.testing.assert_array_equal(
        device.read(field).astype(np.float32), values.astype(dtype).astype(np.float32)
    )


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize(
    ("workload", "size"),
    [
        ("disco", "9x34_to8x17_c2_o14_g2_tc0.6"),
        ("disco", "13x50_c6_o4_g2_tc0.4_fused"),
        ("attention", "13x21_c9_h3"),
        ("neighborhood_attention", "6x17_to9x51_c5_o2_tc0.5"),
    ],
)
def test_results_are_rounded_only_once(workload, size, name, dtype):
    problem = Case(workload, size, dtype).problem()
    inputs = dict(problem.inputs)
    grad_y = inputs.pop("grad_y")
    for label, found in run(workload, name, inputs, grad_y, **problem.scalars).items():
        assert found.dtype == dtype
        half_an_epsilon, in_float32 = float(ml_dtypes.finfo(dtype).eps) / 2, 2e-6 * problem.largest[label]
        np.testing.assert_allclose(found.astype(float), problem.expected[label], half_an_epsilon, in_float32)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_the_conversions_compile_for_cuda(architecture, dtype):
    from tests.kernels.test_cuda_without_gpu import compile_to_ptx  # skips where NVRTC is absent

    device = RecordingCuda()
    steps = open_steps("kernel", device, np.dtype(dtype))
    steps.pack(device.empty(8, dtype), device.empty((1, 1, 8), np.float32), Cut(8, 8))
    ptx, log = compile_to_ptx(device.kernels[0].source, tuple(device.kernels[0].options), architecture)
    assert "warning" not in log
    assert ("cvt.rn.f16.f32" in ptx) == (dtype == "float16")
