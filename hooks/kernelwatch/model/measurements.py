"""A measurement is one case on one side. asv's rows, records, reports and the site are views of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kernelwatch.model.cases import Case
from kernelwatch.model.ceilings import Ceilings, Roof
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.model.timing import Timing
from kernelwatch.model.traces import Trace

BUSY_NOTE = "other processes kept the machine busy"
THROTTLED_NOTE = "the device was throttled"

Status = Literal["ok", "skipped", "failed", "wrong", "timeout"]

# Each is a module of kernelwatch.worker.observers, and yields the metric of its name. FIRST_CALL is last,
# so that its time does not include the other observers' work.
OBSERVERS = PEAK_MEMORY, PEAK_DEVICE_MEMORY, FIRST_CALL = "peak_memory", "peak_device_memory", "first_call"
DEVICE_TIME, HOST_TIME = "device_time", "host_time"  # stored beside the metrics
AT_IMPORT = "_at_import"  # ends the name of a metric that was read around the import of the case's module


@dataclass(frozen=True, kw_only=True)
class Cost:
    """The work of one call of a kernel, which a timing class returns from `cost()`.

    For `y = 2 * x` on n elements:

        def cost(self):
            (n,) = self.shape
            return Cost(flops=n, bytes=2 * n * self.dtype.itemsize)

    Count what the problem needs, not what one variant happens to do, so that variants' rates compare.
    The time turns these into GFLOP/s, GB/s and a share of the roofline. A case whose memory would not
    fit, together with the check's copies, is skipped.

    Attributes:
        flops: The floating-point operations. A multiply-add counts as two.
        bytes: The least that any implementation must read from and write to memory.
        memory: The bytes that the arrays and temporaries take. It defaults to `bytes`.
        scratch: Further bytes on the device, of which the check makes no copy.
    """

    flops: float
    bytes: float
    memory: float | None = None
    scratch: float = 0


class Metric(NamedTuple):
    value: float
    unit: str


class TaskFailure(NamedTuple):
    """A worker's answer to a task that raised."""

    reason: str
    status: Status = "failed"
    codes: ReasonCode = ReasonCode.NONE
    check: CheckResult | None = None  # of a wrong result


@dataclass(kw_only=True)
class RunConditions:
    """What a time depends on, apart from the code."""

    device: DeviceDescription | None = None
    ceilings: Ceilings | None = None
    cache: Literal["warm", "cold"] = "warm"
    libraries: dict[str, str] = field(default_factory=dict)  # their versions and settings
    was_busy: bool = False  # whether other work took the processors meanwhile
    # The slower ways of calling that the case needed, such as new inputs for a kernel that memoises. Only its
    # source knows what each means. Times compare only if their fallbacks are the same.
    fallbacks: frozenset[str] = frozenset()


@dataclass
class Measurement:
    case: Case
    status: Status
    reason: str | None = None
    codes: ReasonCode = ReasonCode.NONE
    timing: Timing | None = None  # never present for a wrong result; a tracked value is its one sample
    check: CheckResult = field(default_factory=CheckResult)
    conditions: RunConditions = field(default_factory=RunConditions)
    cost: Cost | None = None
    transfer_seconds: float | None = None
    metrics: dict[str, Metric] = field(default_factory=dict)  # by the observers
    profiles: dict[str, list[Any]] = field(default_factory=dict)  # by each profiler that ran, one a run
    profile_seconds: float = 0.0  # what taking them took, on all sides
    trace: Trace | None = None
    run_notes: list[str] = field(default_factory=list)  # on how the case had to be run
    output: str = ""  # the end of what the case printed, a traceback included
    wall_seconds: float = 0.0

    @property
    def is_failure(self) -> bool:
        return self.status not in ("ok", "skipped")

    @property
    def was_disturbed(self) -> bool:
        """Whether its time says more about the machine's state than about the kernel."""
        return self.timing is not None and (self.conditions.was_busy or self.timing.was_throttled)

    @property
    def compile_seconds(self) -> float | None:
        """What preparing the kernel and calling it once took beyond a warm call."""
        first = self.metrics.get(FIRST_CALL)
        return max(0.0, first.value - self.timing.host_seconds) if first and self.timing else None

    @property
    def roof(self) -> Roof | None:
        return self.roof_under(self.conditions.ceilings)

    def roof_under(self, ceilings: Ceilings | None) -> Roof | None:
        if not (self.cost and ceilings and self.timing):
            return None
        is_cold = self.conditions.cache == "cold"
        return ceilings.roof(float(self.cost.flops), float(self.cost.bytes), self.case.dtype, is_cold)

    @property
    def notes(self) -> list[str]:
        """All that a reader of a case that is ok should know."""
        if self.status != "ok":
            return []
        return [self.reason, *self.remarks] if self.reason else self.remarks

    @property
    def remarks(self) -> list[str]:
        """The notes, without the reason."""
        remarks = self.check.notes + self.run_notes
        for iterator in self.check.unused_iterators:
            remarks.append(f"{iterator} is never run, so any work that it holds is not timed")
        if self.timing:
            remarks += self.timing.clock_notes + self.timing.notes
        if not self.case.source.prints and (lines := self.output.strip().splitlines()):
            remarks.append(f"printed, which may be in its time: {lines[-1][:200]}")
        if self.conditions.was_busy:
            remarks.append(BUSY_NOTE)
        return remarks


def is_disturbed(stored_notes: Iterable[str]) -> bool:
    """`Measurement.was_disturbed`, for a stored time. The stored formats record it only as these notes."""
    return any(note.startswith((BUSY_NOTE, THROTTLED_NOTE)) for note in stored_notes)
