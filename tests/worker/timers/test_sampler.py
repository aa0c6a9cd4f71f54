"""Timing logic, on a fake clock."""

import pytest

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Sampling
from kernelwatch.model.timing import Timing
from kernelwatch.worker.timers.sampler import take_timing
from support.fake_device import LAUNCH_SECONDS, SYNC_SECONDS, FakeDevice


def time_kernel(device, seconds, **sampling):
    length = seconds if callable(seconds) else lambda: seconds
    return take_timing(device.timer(lambda: device.launch(length())), Sampling(**sampling))


@pytest.mark.parametrize("slow_for", [0.05, 0.15, 0.19])
def test_a_slow_start_is_waited_out_by_the_first_case_and_the_last(slow_for):
    device = FakeDevice()
    for _ in range(3):
        device.now += 10  # idle, so it is slow again
        awake_at = device.now + slow_for
        timing = time_kernel(device, lambda: 3e-3 if device.now < awake_at else 1e-3)  # noqa: B023
        assert max(timing.samples) == pytest.approx(1e-3)


def test_warm_up_goes_on_while_the_time_keeps_falling():
    device = FakeDevice()
    timing = time_kernel(device, lambda: 1e-3 * max(1, 0.02 ** (device.now - 0.8)))
    assert timing.median == pytest.approx(1e-3)
    assert timing.notes == []


def test_a_time_that_never_settles_is_said_so():
    device = FakeDevice()
    timing = time_kernel(device, lambda: 1e-4 * 10**device.now, iters=3)
    assert "not settled" in timing.notes[0]


@pytest.mark.parametrize("event_scale", [0.0, -1.0, 1e-3, 1e3, float("nan")])
def test_useless_events_give_way_to_the_labelled_host_time(event_scale):
    timing = time_kernel(FakeDevice(event_scale), 5e-3)
    assert timing.timer == "host"
    assert timing.median == pytest.approx(5e-3, rel=0.01)
    assert "timed on the host" in Measurement(Case("a.b", 0), "ok", timing=timing).notes[0]


def test_work_on_the_host_is_not_hidden_by_events():
    device = FakeDevice()

    def call():
        device.now += 0.01
        device.launch(1e-5)

    timing = take_timing(device.timer(call), Sampling())
    assert (timing.timer, timing.median) == ("host", pytest.approx(0.01, rel=0.01))


@pytest.mark.parametrize("event_scale", [1.0, 0.0])
def test_several_launches_without_a_sync_are_timed_whole(event_scale):
    device = FakeDevice(event_scale)
    timing = take_timing(device.timer(lambda: [device.launch(1e-3) for _ in range(3)]), Sampling())
    assert timing.median == pytest.approx(3e-3, rel=0.01)


def test_a_short_kernel_is_batched_and_host_latency_is_kept_beside_it():
    timing = time_kernel(FakeDevice(), 2e-6)
    assert timing.number > 50
    assert (timing.timer, timing.median) == ("events", pytest.approx(2e-6))
    assert timing.host_seconds == pytest.approx(2e-6 + LAUNCH_SECONDS + SYNC_SECONDS)


def test_a_device_that_stays_throttled_ends_on_time_and_says_so():
    device = FakeDevice(throttled_until=float("inf"))
    timing = time_kernel(device, 1e-3)
    assert timing.notes == ["the device was throttled (temperature)"]
    assert device.now < 2.5


def test_a_passing_throttle_is_waited_out():
    device = FakeDevice(throttled_until=1.0)
    timing = time_kernel(device, lambda: 2e-3 if device.throttling() else 1e-3)
    assert (timing.median, timing.notes) == (pytest.approx(1e-3), [])


def test_a_slow_kernel_gets_fewer_samples():
    timing = time_kernel(FakeDevice(), 1.0)
    assert len(timing.samples) == 5
    assert timing.notes == ["5 of 20 samples fitted in 5 s"]


def test_warmup_is_a_minimum():
    device = FakeDevice()
    time_kernel(device, 0.1, warmup=50, iters=1)
    assert device.worked == pytest.approx(5.1)


@pytest.mark.parametrize("event_scale", [1.0, 0.0])
def test_a_flush_precedes_every_call_and_is_not_timed(event_scale):
    device = FakeDevice(event_scale)
    seen = []
    timer = device.timer(lambda: (seen.append(device.flushes), device.launch(1e-3)), device.flush_cache)
    timing = take_timing(timer, Sampling())
    assert seen == list(range(1, len(seen) + 1))
    assert timing.median == pytest.approx(1e-3, rel=0.03)


def test_spread_is_half_the_interquartile_range_over_the_median():
    assert Timing(1, 10.0, [[8.0, 9.0, 10.0, 11.0, 500.0]]).spread == pytest.approx(0.1)
    assert Timing(1, 10.0, [[8.0]]).spread is None
