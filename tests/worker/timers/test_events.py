"""When a device's events are believed: on simulated devices, and on OpenCL's."""

from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest

from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.worker.devices import open_device
from kernelwatch.worker.timers.sampler import take_block, take_timing, warm_up
from kernelwatch.worker.timers.timer import CallTimer
from support.fake_device import LAUNCH_SECONDS, SYNC_SECONDS, FakeDevice, HeldDevice
from support.simulated_gate import CASE, GATE, RUN, compared

devices = pytest.mark.parametrize("make", [FakeDevice, HeldDevice])
lengths = pytest.mark.parametrize("seconds", [5e-6, 20e-6, 100e-6, 900e-6, 0.1])
shares = pytest.mark.parametrize("share", [0.002, 0.3, 0.7])


def split(device, seconds, share):
    """A kernel of which stream 0 runs a share. Stream 1 runs the rest, and waits for that share too."""

    def call():
        device.launch(share * seconds)
        if share < 1:
            device.launch(seconds, stream=1)

    return call


def assert_timed_by_the_host(timing, seconds):
    assert timing.timer == "host"
    assert seconds <= timing.median <= 1.05 * seconds + 3 * LAUNCH_SECONDS + SYNC_SECONDS / timing.number
    assert "timed on the host" in Measurement(CASE, "ok", timing=timing).notes[0]


@devices
@pytest.mark.parametrize("seconds", [1e-6, 5e-6, 20e-6, 100e-6, 900e-6, 0.1])
@pytest.mark.parametrize("is_batched", [True, False])
def test_honest_events_are_believed_on_a_busy_machine(make, seconds, is_batched):
    chance = Random(0)
    device = make(delay=lambda: chance.expovariate(1e5) + 0.003 * (chance.random() < 0.3))
    timer = device.timer(lambda: device.launch(seconds), *[lambda: None] * (not is_batched))
    timing = warm_up(timer, Plan(sampling=RUN))
    for _ in range(20):
        timing.extend(take_block(timer, GATE, timing.number, timing.host_seconds))
    assert (timing.timer, timing.median) == ("events", pytest.approx(seconds))


@pytest.mark.parametrize("seed", range(10))
def test_a_slow_flush_of_the_cache_costs_a_short_kernel_no_events(seed):
    chance = Random(seed)
    device = HeldDevice(delay=lambda: chance.expovariate(1e5))
    timer = device.timer(lambda: device.launch(4e-6), device.flush_cache)
    assert all(take_block(timer, GATE, 1, 30e-6).has_device_time for _ in range(10))


@devices
@lengths
@shares
def test_work_on_another_stream_is_timed_by_the_host(make, seconds, share):
    device = make()
    assert_timed_by_the_host(take_timing(device.timer(split(device, seconds, share)), RUN), seconds)


@devices
@lengths
@pytest.mark.parametrize(
    ("scale", "is_batched"), [*product([0.002, 0.3, 0.7, 10], [True, False]), (1.5, True)]
)
def test_events_that_read_too_little_or_too_much_are_not_believed(make, seconds, scale, is_batched):
    device = make(scale)
    timer = device.timer(lambda: device.launch(seconds), *[lambda: None] * (not is_batched))
    assert_timed_by_the_host(take_timing(timer, RUN), seconds)


@devices
@lengths
@shares
def test_work_on_the_host_is_timed_by_the_host(make, seconds, share):
    device = make()

    def call():
        device.now += (1 - share) * seconds
        device.launch(share * seconds)

    timing = take_timing(device.timer(call), RUN)
    by_host = device.timer(call).by_host(timing.number)  # in a batch, the two kinds of work overlap
    assert timing.median == pytest.approx(
        by_host, rel=0.1, abs=1.5 * LAUNCH_SECONDS * (timing.timer == "events")
    )
    assert timing.timer == "host" or (share, seconds > 0.002) == (0.7, False)


@devices
@lengths
@pytest.mark.parametrize("fault", ["moves", "adds", "overreads"])
@pytest.mark.parametrize("honest_samples", [5, 17])
def test_events_that_stop_agreeing_midway_are_not_believed(make, seconds, fault, honest_samples):
    device, samples = make(), []
    whole, moved, added = (
        split(device, *each) for each in ((seconds, 1), (seconds, 0.3), (3 * seconds, 1 / 3))
    )
    read = device.event_seconds

    def counted(*arguments):
        samples.append(None)
        device.event_scale = 2 if fault == "overreads" and len(samples) > honest_samples else 1
        return read(*arguments)

    def call():
        ({"moves": moved, "adds": added}.get(fault, whole) if len(samples) > honest_samples else whole)()

    device.event_seconds = counted
    assert take_timing(device.timer(call), RUN).timer == "host"


def test_events_that_fail_for_a_while_and_recover_are_not_believed():
    events = [1e-3] * 5 + [2e-6] * 12 + [1e-3] * 3
    assert Timing(1, 1e-3, [[1e-3] * 20], [events]).timer == "host"
    assert Timing(1, 1e-3, [[1e-3] * 20], [[1e-3] * 20]).timer == "events"


@devices
@lengths
@pytest.mark.parametrize("share", [0.002, 0.3, 0.7, 0.93])
def test_moving_work_to_another_stream_is_not_faster(make, seconds, share):
    found = compared(
        make, lambda device: split(device, seconds, 1), lambda device: split(device, seconds, share)
    )
    assert found.verdict in ("unchanged", "slower")
    assert found.timer == "host"
    assert (
        found.reason.startswith("its host time rose") if not found.notes else "on the host" in found.notes[0]
    )


@devices
@pytest.mark.parametrize("seconds", [100e-6, 900e-6, 0.1])
@pytest.mark.parametrize("head_share", [0.7, 1])
def test_moving_work_into_the_events_sight_is_not_slower(make, seconds, head_share):
    found = compared(
        make, lambda device: split(device, seconds, 0.3), lambda device: split(device, seconds, head_share)
    )
    assert (found.verdict, found.timer) == ("unchanged", "host")
    assert "timed on the host" in found.notes[0]


@devices
@pytest.mark.parametrize("seconds", [1e-6, 4e-6, 20e-6, 0.1])
@pytest.mark.parametrize(("factor", "verdict"), [(3, "slower"), (1, "unchanged"), (0.7, "faster")])
def test_honest_events_decide_at_any_length(make, seconds, factor, verdict):
    found = compared(
        make, lambda device: split(device, seconds, 1), lambda device: split(device, factor * seconds, 1)
    )
    assert (found.verdict, found.timer, found.ratio) == (verdict, "events", pytest.approx(factor))


def test_work_on_a_second_opencl_queue_is_waited_for_and_timed_by_the_host():
    cl = pytest.importorskip("pyopencl")
    device = open_device("opencl")
    source = """__kernel void spin(__global float *x, int steps) {
        float sum = x[0];
        for (int step = 0; step < steps; step++) sum = sum * 0.5f + 1;
        x[0] = sum;
    }"""
    program, arrays = device.build(source), [device.upload(np.zeros(1, np.float32)) for _ in range(2)]
    short = device.launcher(program, "spin", (1,), (1,), (arrays[0], np.int32(1)))
    long, kept, events = cl.Kernel(program, "spin"), cl.CommandQueue(device.context), []
    for queue in (lambda: kept, lambda: cl.CommandQueue(device.context)):

        def call(queue=queue):
            short()
            events.append(long(queue(), (1,), (1,), arrays[1].data, np.int32(5_000_000)))

        timing = take_timing(CallTimer(device, call), replace(RUN, iters=3))
        assert timing.timer == "host"
        assert {event.command_execution_status for event in events} == {cl.command_execution_status.COMPLETE}
    assert isinstance(device.queue, cl.CommandQueue) and isinstance(kept, cl.CommandQueue)
