"""A trial is one case in one worker, from its setup to its teardown. Between the two it takes turns."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.worker.observers import Observer, Student, observers_named, watched
from kernelwatch.worker.profilers.subject import Subject
from kernelwatch.worker.timers import sampler
from kernelwatch.worker.timers.timer import Stopwatch

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device


class Trial(ABC):
    """Making one sets the case up and makes its first call."""

    case: Case
    plan: Plan
    stopwatch: Stopwatch
    is_timed = True
    _observers: list[Observer]
    _students: dict[str, Student]

    @abstractmethod
    def close(self) -> Measurement: ...

    def get_ready(self) -> None:  # noqa: B027
        """What must precede the warm-up, and needs the machine to itself."""

    def take_turn(self, number: int, host_seconds: float) -> Timing:
        return sampler.take_turn(self.stopwatch, self.plan, number, host_seconds)

    def study(self, observer: str) -> object:
        return self._students[observer].study(self._subject())

    @abstractmethod
    def _subject(self) -> Subject: ...

    def _enrol_students(self, plan: Plan, device: "Device | None") -> None:
        names = list(dict.fromkeys(plan.studies))
        self._students = dict(zip(names, observers_named(names, device), strict=True))

    def _watch_a_warm_call(self) -> None:
        if any("warm call" in observer.stages for observer in self._observers):
            with watched(self._observers, "warm call"):
                self.stopwatch.by_host(1)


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
