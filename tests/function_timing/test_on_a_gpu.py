"""`measure` and `compare` on a simulated GPU, which stands in for `torch.cuda`."""

import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import kernelwatch
from kernelwatch.function_timing import timing
from kernelwatch.measuring import scheduler
from support.fake_device import HeldDevice


@pytest.fixture
def gpu(monkeypatch):
    device = HeldDevice(tick=0.512e-6)
    monkeypatch.setitem(
        sys.modules, "torch", SimpleNamespace(cuda=device.cuda, Tensor=type("Tensor", (), {}))
    )
    monkeypatch.setattr(timing, "CallTimer", partial(timing.CallTimer, clock=lambda: device.now))
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: device.now))
    return device


def test_measure_gives_both_times(gpu):
    found = kernelwatch.measure(lambda: gpu.launch(4e-6, latency=31e-6))
    assert (found.device_seconds, found.host_seconds) == pytest.approx((4e-6, 31e-6), rel=0.01)
    assert found.seconds == pytest.approx(31e-6, rel=0.05)
    assert "device time 4.00 us, host time 31.0 us" in repr(found)


@pytest.mark.parametrize(
    ("seconds", "latency", "verdict", "reason"),
    [
        (10e-6, 11e-6, "slower", "its device time rose, and its host time did not"),
        (4e-6, 22e-6, "slower", "its host time rose, and its device time did not"),
        (4e-6, 11e-6, "unchanged", None),
        (2e-6, 11e-6, "faster", "its device time fell, and its host time did not"),
    ],
)
def test_compare_sees_a_kernel_that_is_shorter_than_its_launch(gpu, seconds, latency, verdict, reason):
    found = kernelwatch.compare(lambda: gpu.launch(4e-6, 0, 11e-6), lambda: gpu.launch(seconds, 0, latency))
    assert (found.verdict, found.reason) == (verdict, reason)
    assert found.clocks["device"].ratio == pytest.approx(seconds / 4e-6, rel=0.02)


def test_a_function_of_the_hosts_arrays_needs_no_events(gpu):
    def function(x):
        gpu.now += 1e-3
        return x + 1

    found = kernelwatch.measure(function, (np.ones(3),))
    assert found.device_seconds is None and found.seconds == pytest.approx(1e-3, rel=0.05)


def test_a_function_that_gives_the_gpu_no_work_has_no_device_time(gpu):
    def on_the_host():
        gpu.now += 5e-4

    assert kernelwatch.measure(on_the_host).device_seconds is None
    found = kernelwatch.compare(on_the_host, lambda: gpu.launch(1e-4))
    assert (found.verdict, found.ratio) == ("faster", pytest.approx(0.2, rel=0.1))


def test_batches_of_other_sizes_give_the_same_device_time(gpu):
    found = kernelwatch.compare(lambda: gpu.launch(4e-6, 0, 11e-6), lambda: gpu.launch(4e-6, 0, 200e-6))
    assert found.reason == "its host time rose, and its device time did not"
