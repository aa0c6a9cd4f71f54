"""A trial is one case in one worker, from its setup to its teardown. Between the two it takes turns."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.worker.observers import Observer, watched
from kernelwatch.worker.profilers import Profiler, profiler_named
from kernelwatch.worker.profilers.subject import Subject
from kernelwatch.worker.timers import sampler
from kernelwatch.worker.timers.timer import CallTimer

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device


class OpenCase(ABC):
    """Making one sets the case up and makes its first call."""

    case: Case
    plan: Plan
    timer: CallTimer
    is_timed = True
    _observers: list[Observer]
    _profilers: dict[str, Profiler]

    @abstractmethod
    def close(self) -> Measurement: ...

    def get_ready(self) -> None:  # noqa: B027
        """What must precede the warm-up, and needs the machine to itself."""

    def take_block(self, number: int, host_seconds: float) -> Timing:
        return sampler.take_block(self.timer, self.plan, number, host_seconds)

    def study(self, observer: str) -> object:
        return self._profilers[observer].profile(self._subject())

    @abstractmethod
    def _subject(self) -> Subject: ...

    def _make_profilers(self, plan: Plan, device: "Device | None") -> None:
        self._profilers = {name: profiler_named(name, device) for name in dict.fromkeys(plan.profilers)}

    def _watch_a_warm_call(self) -> None:
        if any("warm call" in observer.stages for observer in self._observers):
            with watched(self._observers, "warm call"):
                self.timer.by_host(1)


def slowed(call: Callable[..., object], wait: Callable[[], None], slowdown: float) -> Callable[..., None]:
    """`call`, followed by a busy wait for a fraction of the time that it took."""

    def slowed_call(*arguments: object) -> None:
        started = time.perf_counter()
        call(*arguments)
        wait()
        end = started + (1 + slowdown) * (time.perf_counter() - started)
        while time.perf_counter() < end:
            pass

    return slowed_call
