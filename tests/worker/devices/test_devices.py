"""Every device that this machine has keeps the same promises."""

import importlib.resources

import numpy as np
import pytest

from kernelwatch.model.devices import KINDS, choose
from kernelwatch.model.errors import BadInputError, Skip
from kernelwatch.model.plan import Sampling
from kernelwatch.worker.devices import open_device
from kernelwatch.worker.timers.ceilings import measure_ceilings
from kernelwatch.worker.timers.sampler import take_timing
from kernelwatch.worker.timers.timer import CallTimer

# Each launch takes milliseconds.
SLOW_COUNT = """
#ifdef __OPENCL_VERSION__
__kernel void count(__global volatile int *total, int steps)
#else
extern "C" __global__ void count(volatile int *total, int steps)
#endif
{ for (int step = 0; step < steps; step++) total[0] += 1; }
"""


def opened(kind):
    try:
        return open_device(kind)
    except Skip as absence:
        pytest.skip(str(absence))


@pytest.fixture(params=KINDS)
def device(request):
    return opened(request.param)


@pytest.fixture(params=["opencl", "cuda"])
def counting(request):
    device = opened(request.param)
    total = device.upload(np.zeros(1, np.int32))
    steps = np.int32(20_000 if device.is_gpu else 5_000_000)
    return device, device.launcher(device.build(SLOW_COUNT), "count", (1,), (1,), (total, steps))


@pytest.mark.parametrize("shape", [(1,), (3, 7), (64, 32)])
def test_arrays_are_uploaded_copied_and_poisoned(device, shape):
    values = np.random.default_rng(0).random(shape).astype(np.float32)
    first, second = device.upload(values), device.empty(shape, np.float32)
    device.copy(second, first)
    device.fill_bytes(first, 0xFF)
    device.flush_cache()
    assert np.array_equal(device.read(second), values)
    assert np.isnan(device.read(first)).all()


def test_ceilings_are_of_a_physical_size(device):
    ceilings = measure_ceilings(device, host_bytes=2**30)
    assert 1e8 < ceilings.bytes_per_second < 1e14
    assert all(1e7 < rate < 1e16 for rate in ceilings.flops_per_second.values())
    assert "float32" in ceilings.flops_per_second


def test_events_cover_every_launch_of_a_call_that_never_syncs(counting):
    device, launch = counting
    timing = take_timing(CallTimer(device, lambda: [launch() for _ in range(8)]), Sampling(iters=5))
    single = take_timing(CallTimer(device, launch), Sampling(iters=5))
    assert timing.has_device_time  # whether the events also give the call's time depends on the load
    of_eight, of_one = (min(map(min, each.event_blocks)) for each in (timing, single))
    assert of_eight > 2 * of_one  # eight times, but for noise
    assert of_eight > 0.2 * min(map(min, timing.host_blocks))


def test_the_stream_holder_compiles_without_a_gpu():
    core = pytest.importorskip("cuda.core")
    source = importlib.resources.files("kernelwatch.worker.devices").joinpath("hold.cu").read_text()
    for architecture in ("sm_80", "sm_90"):
        assert core.Program(source, "c++", core.ProgramOptions(arch=architecture)).compile("cubin").code


def test_a_device_is_chosen_by_number_or_by_name():
    labels = [
        "NVIDIA H100 (NVIDIA CUDA)",
        "NVIDIA RTX 4090 (NVIDIA CUDA)",
        "cpu (Portable Computing Language)",
    ]
    assert [choose(labels, wanted, "device") for wanted in (None, "1", "4090", "portable")] == [0, 1, 1, 2]
    with pytest.raises(BadInputError, match="unknown device '4'; choose from: 0 = NVIDIA H100"):
        choose(labels, "4", "device")


def test_opencl_calls_its_built_in_functions_on_the_widest_vectors():
    """On AMD's Zen 4, PoCL's wheel would abort here. On Zen 5, it would compile nothing."""
    device, values = open_device("opencl"), np.arange(16, dtype=np.float32)
    array = device.upload(values * values)
    program = device.build("__kernel void root(__global float16 *x) { x[0] = sqrt(x[0]); }")
    device.launcher(program, "root", [1], [1], [array])()
    np.testing.assert_allclose(device.read(array), values, rtol=1e-6)
