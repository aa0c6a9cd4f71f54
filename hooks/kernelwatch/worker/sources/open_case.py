"""One case in one worker, from its setup to its teardown. Between the two it takes blocks of samples."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.worker.observers import observers_named, watched
from kernelwatch.worker.profilers import ProfiledCall, profiler_named
from kernelwatch.worker.timers import sampler
from kernelwatch.worker.timers.timer import CallTimer

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device


class OpenCase(ABC):
    """A case that has been set up, as `CaseSource.open` returns it.

    An implementer may assume this order of calls: `get_ready`, a warm-up through `timer`, `take_block` any
    number of times, `profile`, and `close`. A case that is only checked goes straight to `close`. The process
    may be suspended between any two of them, and is killed after a failure.

    An implementer's constructor must call this one before the setup, and run that and one call under
    the observers. It must leave in `timer` something that calls the kernel and nothing else, slowed by
    `plan.planted`. If it raises, it must have torn the case down.
    """

    timer: CallTimer
    is_timed = True  # otherwise it is closed without any sample

    def __init__(self, case: Case, plan: Plan, observers: Sequence[str], device: "Device | None") -> None:
        self.case, self.plan = case, plan
        self._observers = observers_named(observers, device)
        names = dict.fromkeys(plan.observing.profilers)
        self._profilers = {name: profiler_named(name, device) for name in names}

    def get_ready(self) -> None:  # noqa: B027
        """Does any work that must precede the warm-up and needs the machine to itself."""

    def take_block(self, number: int, host_seconds: float) -> Timing:
        return sampler.take_block(self.timer, self.plan, number, host_seconds)

    def profile(self, profiler: str) -> object:
        self.get_ready()
        return self._profilers[profiler].profile(self._profiled_call())

    @abstractmethod
    def close(self) -> Measurement:
        """Makes the last check and tears the case down. The runner adds the samples."""

    @abstractmethod
    def _profiled_call(self) -> ProfiledCall:
        """The call for profilers to make. Raises Skip if the case cannot be profiled."""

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
