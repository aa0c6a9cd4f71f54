"""Asynchronous devices with several streams, on a clock that moves only when something waits or works."""

from collections import defaultdict, deque
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import NamedTuple

from kernelwatch.model.worker_options import Options
from kernelwatch.worker.devices.cpu import CpuDevice
from kernelwatch.worker.devices.cuda_events import TorchEvents
from kernelwatch.worker.timers.timer import CallTimer

LAUNCH_SECONDS = 5e-6
SYNC_SECONDS = 20e-6
CYCLES_A_SECOND = 1.98e9


class FakeDevice(CpuDevice):
    """Its events add up the kernels of stream 0. `delay` is what a busy machine adds to a wait.

    A launch blocks while its stream has `queue_length` entries that have not ended.
    """

    has_events = is_gpu = True

    def __init__(self, event_scale=1.0, throttled_until=0.0, delay=lambda: 0.0, queue_length=1024):
        CpuDevice.__init__(self, Options(threads=1))
        self.now = self.worked = 0.0
        self.busy_until = defaultdict(float)  # by stream
        self._queues = defaultdict(lambda: deque(maxlen=queue_length))
        self.flushes = self.current = 0
        self.event_scale, self.throttled_until, self.delay = event_scale, throttled_until, delay

    def launch(self, seconds, stream=None, latency=LAUNCH_SECONDS):
        """A stream that is named here never becomes current, as one that a library keeps to itself."""
        stream = self.current if stream is None else stream
        if len(queue := self._queues[stream]) == queue.maxlen:
            self.now = max(self.now, queue[0])
        self.now += latency
        self.busy_until[stream] = max(self.now, self.busy_until[stream]) + seconds
        queue.append(self.busy_until[stream])
        self.worked += seconds if stream == 0 else 0

    @contextmanager
    def on_stream(self, stream):
        earlier, self.current = self.current, stream
        yield
        self.current = earlier

    def wait_for(self, other, stream=0):
        self.busy_until[stream] = max(self.busy_until[stream], self.busy_until[other])

    def launch_nothing(self):
        self.launch(0)

    def sync(self):
        self.now = max([self.now, *self.busy_until.values()]) + SYNC_SECONDS + self.delay()

    def flush_cache(self):
        self.flushes += 1
        self.launch(0.01)

    def event_seconds(self, call, number, issue_seconds):
        before = self.worked
        for _ in range(number):
            call()
        self.sync()
        return (self.worked - before) * self.event_scale

    def throttling(self):
        return "temperature" if self.now < self.throttled_until else None

    def timer(self, call, *preparations):
        return CallTimer(self, call, preparations, clock=lambda: self.now)


class HeldDevice(FakeDevice):
    """As CUDA, through the harness's own events. Each takes `event_cost`, and is rounded to a `tick`."""

    holds_stream = True

    def __init__(self, *arguments, tick=0.0, event_cost=1.5e-6, **options):
        super().__init__(*arguments, **options)
        self._tick, self._event_cost = tick, event_cost
        self.cuda = SimpleNamespace(  # as much of torch.cuda as the harness uses
            Event=lambda enable_timing: _Event(self),
            device=nullcontext,
            current_stream=lambda _: _Stream(self, self.current),
            current_device=lambda: 0,
            is_current_stream_capturing=lambda: False,
            is_initialized=lambda: True,
            synchronize=lambda *_: self.sync(),
            _sleep=lambda cycles: self.launch(cycles / CYCLES_A_SECOND),
        )
        self._events = TorchEvents(self)
        self.event_seconds, self.read_in_parts = self._events.event_seconds, self._events.read_in_parts

    @property
    def wait_seconds(self):
        return self._events.wait_seconds

    def mark(self, stream):
        self.launch(self._event_cost, stream, latency=0)
        at = self.busy_until[stream]
        return at, at // self._tick * self._tick if self._tick else at


class _Stream(NamedTuple):
    device: HeldDevice
    number: int

    def wait_event(self, event):
        self.device.busy_until[self.number] = max(self.device.busy_until[self.number], event.at)

    def query(self):
        return self.device.now >= self.device.busy_until[self.number]


class _Event:
    def __init__(self, device):
        self._device = device

    def record(self, stream):
        self.at, self.stamp = self._device.mark(stream.number)

    def query(self):
        return self._device.now >= self.at

    def elapsed_time(self, end):
        return 1e3 * (end.stamp - self.stamp) * self._device.event_scale
