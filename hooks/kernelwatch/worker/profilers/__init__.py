"""A profiler calls a case again after its verdict, and records one kind of profile for an explanation.

To add one, write a module that defines `PROFILER`, name it in `model/profiles.py`, and list it in
`explain/explainer.py`. A module of `explain/findings` then reads its profile.
"""

import ctypes
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device


HARNESS_FOLDER = f"{Path(__file__).parents[2]}/"  # whose frames no profile shows

_BATCH_SECONDS = 0.01
_LARGEST_BATCH = 10_000
_LONGEST = 2.5  # the wall-time limit, as a multiple of the seconds asked for, if preparations are slow


@dataclass
class ProfiledCall:
    """The call that a profiler makes, without the checks and the clocks that surround a sample."""

    call: Callable[[], object]
    wait: Callable[[], None] = lambda: None
    preparations: Sequence[Callable[[], object]] = ()  # before each call
    outputs: Callable[[], Iterable[Any]] = tuple
    is_running: ctypes.c_bool = field(default_factory=ctypes.c_bool)  # a sampling process reads this

    def run(
        self, seconds: float, around: Callable[[], AbstractContextManager[object]] = nullcontext
    ) -> tuple[int, float]:
        """Makes one or more calls, and returns their count and seconds. `around` excludes preparations."""
        calls, spent, end = 0, 0.0, time.perf_counter() + _LONGEST * seconds
        while not calls or (spent < seconds and time.perf_counter() < end):
            is_batched = calls and not self.preparations
            number = min(1 + int(_BATCH_SECONDS * calls / spent), _LARGEST_BATCH) if is_batched else 1
            self.prepare()
            with around():
                started = time.perf_counter()
                self.profiled_calls(number)
                spent += time.perf_counter() - started
            calls += number
        return calls, spent

    def run_for_samples(self, seconds: float) -> int:
        """Returns the number of calls. It goes on for longer if a sampler or other work holds it up."""
        calls, started, used = 0, time.perf_counter(), time.process_time()
        while not calls or (
            time.process_time() - used < seconds / 2 and time.perf_counter() - started < _LONGEST * seconds
        ):
            calls += self.run(seconds / 2 if calls else seconds)[0]
        return calls

    def prepare(self) -> None:
        for prepare in self.preparations:
            prepare()
        self.wait()

    def profiled_calls(self, number: int) -> None:
        """Makes the calls. A sampled profile keeps only the frames below this function, found by name."""
        self.is_running.value = True
        try:
            for _ in range(number):
                self.call()
            self.wait()
        finally:
            self.is_running.value = False


class Profiler(ABC):
    """An implementer may assume that it is made before the setup, and that its process gives no verdict.

    It must reach the kernel only through the `ProfiledCall`, and end within a few seconds. Its profile must
    consist of types from `model` or the standard library, since it goes to the runner.
    """

    def __init__(self, device: "Device | None") -> None:
        self.device = device

    @abstractmethod
    def profile(self, target: ProfiledCall) -> object:
        """A profile, a `ProfilerFailure`, or None if the case has nothing of this kind."""


def profiler_named(name: str, device: "Device | None") -> Profiler:
    profiler: Profiler = import_module(f"{__name__}.{name}").PROFILER(device)
    return profiler
