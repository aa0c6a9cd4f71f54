"""Device time and host time as two results, on a simulated GPU."""

import sys
from dataclasses import replace
from functools import partial
from itertools import cycle
from random import Random

import pytest

from kernelwatch.model.measurements import Measurement
from kernelwatch.race import rounds
from kernelwatch.worker.timers.sampler import take_timing
from support.fake_device import LAUNCH_SECONDS, SYNC_SECONDS, FakeDevice, HeldDevice
from support.simulated_gate import CASE, RUN, compared

pytestmark = pytest.mark.slow

devices = pytest.mark.parametrize("make", [FakeDevice, HeldDevice])
lengths = pytest.mark.parametrize("seconds", [2e-6, 40e-6, 1e-3, 0.1])
launches = pytest.mark.parametrize("launches", [1, 7, 42, 500])


def operator(seconds, launches=1, host=0.0, streams=1, waits_after=None):
    """The device works for `seconds`. Further streams start after stream 0, which then waits for them."""

    def call(device):
        device.now += host
        for launch in range(launches):
            for stream in reversed(range(streams)):
                device.wait_for(0, stream)
                device.launch(seconds / launches, stream)
            for stream in range(streams):
                device.wait_for(stream)
            if launch == waits_after:
                device.sync()

    return lambda device: partial(call, device)


def timed(device, kernel):
    return take_timing(device.timer(kernel(device)), RUN)


@devices
@lengths
@launches
def test_a_run_reads_both_times(make, seconds, launches):
    timing = timed(make(), operator(seconds, launches))
    assert timing.device_time == pytest.approx(seconds)
    assert timing.host_time == pytest.approx(launches * LAUNCH_SECONDS)
    assert timing.median >= 0.999 * seconds and timing.median >= 0.6 * (launches - 1) * LAUNCH_SECONDS


@devices
@lengths
@launches
@pytest.mark.parametrize(
    ("factor", "verdict", "reason"),
    [
        (3, "slower", "its device time rose, and its host time did not"),
        (1.3, "slower", "its device time rose, and its host time did not"),
        (1, "unchanged", None),
        (0.5, "faster", "its device time fell, and its host time did not"),
    ],
)
def test_device_time_decides_at_any_number_of_launches(make, seconds, launches, factor, verdict, reason):
    found = compared(make, operator(seconds, launches), operator(factor * seconds, launches))
    assert (found.verdict, found.reason) == (verdict, reason)
    assert found.clocks["device"].ratio == pytest.approx(factor)
    assert found.clocks["host"].verdict == "unchanged"


@devices
def test_a_call_that_takes_longer_to_issue_than_to_run_hides_no_slower_kernel(make):
    found = compared(make, operator(40e-6, 42), operator(80e-6, 42))
    assert (found.verdict, found.timer) == ("slower", "events")
    assert (found.base_value, found.head_value, found.ratio) == pytest.approx((40e-6, 80e-6, 2))
    assert found.clocks["host"].base == pytest.approx(210e-6)


@devices
@lengths
@launches
def test_host_time_decides_too(make, seconds, launches):
    added = 0.3 * max(seconds, launches * LAUNCH_SECONDS, 20e-6)
    found = compared(make, operator(seconds, launches), operator(seconds, launches, host=added))
    assert (found.verdict, found.reason) == ("slower", "its host time rose, and its device time did not")
    assert found.clocks["host"].head - found.clocks["host"].base == pytest.approx(added)
    assert found.clocks["device"].verdict == "unchanged"


@devices
@pytest.mark.parametrize("seconds", [1e-3, 0.1])
def test_a_few_microseconds_of_python_do_not_make_a_long_kernel_slower(make, seconds):
    assert compared(make, operator(seconds), operator(seconds, host=10e-6)).verdict == "unchanged"


@devices
def test_a_quicker_launcher_excuses_no_slower_kernel(make):
    found = compared(make, operator(1e-6, host=40e-6), operator(3e-6, host=20e-6))
    assert (found.verdict, found.reason) == ("slower", "its device time rose, although its host time fell")


@devices
def test_more_launches_are_excused_if_the_whole_call_gains(make):
    found = compared(make, operator(200e-6), operator(100e-6, 5))
    assert (found.verdict, found.reason) == ("faster", "its device time fell, although its host time rose")


@lengths
@pytest.mark.parametrize("launches", [1, 42, 160])
@pytest.mark.parametrize(("factor", "verdict"), [(2, "slower"), (1, "unchanged")])
def test_streams_that_are_joined_keep_their_events(seconds, launches, factor, verdict):
    base, head = (operator(each, launches, streams=3) for each in (seconds, factor * seconds))
    found = compared(HeldDevice, base, head)
    assert found.verdict == verdict
    assert (found.clocks["device"].base, found.clocks["device"].ratio) == pytest.approx((seconds, factor))


@pytest.mark.parametrize("kernel_seconds", [1e-6, 2e-4])
@pytest.mark.parametrize(("queue_length", "launches"), [(16, 1), (16, 7), (16, 42), (32, 500), (512, 500)])
def test_a_full_queue_does_not_change_the_device_time(kernel_seconds, queue_length, launches):
    timing = timed(HeldDevice(queue_length=queue_length), operator(launches * kernel_seconds, launches))
    assert timing.device_time == pytest.approx(launches * kernel_seconds)
    assert not timing.mixes_clocks and not timing.waits_a_call


@pytest.mark.parametrize(("factor", "verdict"), [(1, "unchanged"), (2, "slower")])
def test_a_call_that_overflows_the_queue_is_judged_by_both_times(factor, verdict):
    make = partial(HeldDevice, queue_length=32)
    assert compared(make, operator(40e-6, 100), operator(factor * 40e-6, 100)).verdict == verdict


def test_a_call_that_waits_in_every_step_is_not_held_each_time():
    device, tracer = HeldDevice(), sys.gettrace()

    def call():
        for _ in range(500):
            device.launch(1e-6)
            device.sync()

    timing = take_timing(device.timer(call), replace(RUN, iters=3))
    assert device.now < 5 and sys.gettrace() is tracer
    assert timing.timer == "host" or timing.median == pytest.approx(500 * 26e-6, rel=0.1)
    assert "includes waits for the host" in timing.clock_notes[-1]


@pytest.mark.parametrize("seconds", [40e-6, 1e-3, 0.1])
@pytest.mark.parametrize(("launches", "waits_after"), [(1, 0), (42, 0), (42, 20), (42, 41)])
@pytest.mark.parametrize(("factor", "verdict"), [(1, "unchanged"), (2, "slower")])
def test_a_call_that_waits_keeps_its_device_time(seconds, launches, waits_after, factor, verdict):
    base, head = (operator(each, launches, waits_after=waits_after) for each in (seconds, factor * seconds))
    found = compared(HeldDevice, base, head)
    assert found.verdict == verdict
    assert found.clocks["device"].base == pytest.approx(seconds, abs=25e-6)


def on_a_side_stream(seconds, launches, joins=True):
    def call(device):
        with device.on_stream(1):  # which does not wait for stream 0
            for _ in range(launches):
                device.launch(seconds / launches)
        if joins:
            device.wait_for(1)

    return lambda device: partial(call, device)


@pytest.mark.parametrize(("seconds", "launches"), [(4e-6, 1), (40e-6, 42), (1e-3, 2)])
@pytest.mark.parametrize("joins", [True, False])
def test_work_on_a_stream_that_becomes_current_is_device_time(seconds, launches, joins):
    head = on_a_side_stream(3 * seconds, launches, joins)
    assert timed(HeldDevice(), head).device_time == pytest.approx(3 * seconds, abs=2e-6)
    for base in (operator(seconds, launches), on_a_side_stream(seconds, launches, joins)):
        assert compared(HeldDevice, base, head).reason == "its device time rose, and its host time did not"
    assert compared(HeldDevice, head, head).verdict == "unchanged"


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (operator(40e-6, 42, 50e-6, waits_after=41), operator(120e-6, 42, 20e-6, waits_after=41), "slower"),
        (operator(40e-6, 42, waits_after=41), operator(160e-6, 40), "slower"),
        (operator(10e-6, waits_after=0), operator(25e-6, host=20e-6), "slower"),
        (operator(10e-6, waits_after=0), operator(10e-6), "faster"),
        (operator(40e-6, 42), operator(80e-6, 21), "slower"),
        (operator(20e-6, host=5e-3), operator(50e-6), "faster"),
        (operator(0, 0, host=5e-3), operator(50e-6), "faster"),
    ],
)
def test_only_a_far_larger_gain_excuses_a_rise_of_the_device_time(base, head, verdict):
    assert compared(HeldDevice, base, head).verdict == verdict


@pytest.mark.parametrize("host_seconds", [0.03, 0.2])
def test_long_work_on_the_host_after_a_wait_is_no_device_time(host_seconds):
    def call(device):
        device.sync()
        operator(100e-6, host=host_seconds)(device)()

    timing = timed(HeldDevice(), lambda device: partial(call, device))
    assert timing.device_time == pytest.approx(100e-6 + SYNC_SECONDS, abs=5e-6)


def test_a_call_that_waits_only_now_and_then_is_not_left_out():
    def every_fourth(extra):
        def for_device(device):
            calls = cycle(
                [operator(40e-6, 42)(device)] * 3 + [operator(40e-6 + extra, 42, waits_after=41)(device)]
            )
            return lambda: next(calls)()

        return for_device

    assert compared(HeldDevice, every_fourth(0), every_fourth(100e-6), blocks=3).verdict == "slower"


@pytest.mark.parametrize("seconds", [2e-6, 40e-6, 1e-3])
@pytest.mark.parametrize("launches", [1, 42])
@pytest.mark.parametrize(("factor", "verdict"), [(1, "unchanged"), (1.3, "slower")])
@pytest.mark.parametrize("seed", range(3))
def test_rounded_events_on_a_busy_machine(seconds, launches, factor, verdict, seed):
    chance = Random(seed)

    def stalling(kernel):
        def for_device(device):
            call, speed = kernel(device), chance.uniform(0, 0.02)

            def stalled():
                device.now += launches * LAUNCH_SECONDS * (speed + chance.expovariate(20))
                device.now += 0.003 * (chance.random() < 0.003)
                call()

            return stalled

        return for_device

    make = partial(HeldDevice, tick=0.512e-6, delay=lambda: chance.expovariate(3e5))
    base, head = (stalling(operator(each, launches)) for each in (seconds, factor * seconds))
    found = compared(make, base, head, blocks=5)
    assert found.verdict == verdict or (
        factor == 1 and found.verdict == "inconclusive" and not found.blocks_pass
    )


def test_a_race_gives_the_times_by_which_it_ranks(monkeypatch):
    kernels = {"short": operator(2e-6), "long": operator(4e-6), "eager": operator(40e-6, 42)}
    group = rounds.RaceGroup("norm", {name: (CASE, name) for name in kernels})

    def batch(sides, group, names, cold_cache):
        return [Measurement(CASE, "ok", timing=timed(HeldDevice(), kernels[name])) for name in names]

    monkeypatch.setattr(rounds, "_run_batch", batch)
    for _ in range(6):
        rounds._run_round([None] * 3, group, list(kernels), False)
    rows = list(rounds.results_of(group))
    assert [row.seconds / rows[0].seconds for row in rows] == pytest.approx([row.ratio for row in rows])
