"""A measurement is one case on one side. asv's rows, records, reports and the site are views of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kernelwatch.model.cases import Case
from kernelwatch.model.ceilings import Ceilings, Roof
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.timing import Timing
from kernelwatch.model.traces import Trace

_BUSY = "other processes kept the machine busy"
THROTTLED = "the device was throttled"

Status = Literal["ok", "skipped", "failed", "wrong", "timeout"]

UNCHECKED = "unchecked"  # the reason of a case that is ok, but has no reference
INTERPRETED = "checked in Triton's interpreter, and not timed"  # likewise, of one that has no time
# Each is a module of kernelwatch.worker.observers, and yields the metric of its name. The clock comes last,
# so that it does not see the others at work.
OBSERVERS = PEAK_MEMORY, PEAK_DEVICE_MEMORY, FIRST_CALL = "peak_memory", "peak_device_memory", "first_call"
DEVICE_TIME, HOST_TIME = "device_time", "host_time"  # stored beside the metrics
AT_IMPORT = "_at_import"  # ends the name of a metric that was read around the import of the case's module


@dataclass(frozen=True, kw_only=True)
class Cost:
    flops: float
    bytes: float  # the least that any implementation must move to and from memory
    memory: float | None = None  # the bytes that its arrays and temporaries take, if not `bytes`
    scratch: float = 0  # further bytes on the device, of which the check makes no copy


class Metric(NamedTuple):
    value: float
    unit: str


class Output(NamedTuple):
    """An array that an unchecked kernel wrote."""

    path: str
    tolerance: float  # relative to its largest value
    is_steady: bool  # whether a second launch gave the same


class Accuracy(NamedTuple):
    """Of one output that passed its check."""

    error: float  # the largest difference, over the reference's largest magnitude
    element_error: float  # each difference over its own element's size, weighed by how many reach it
    epsilon: float  # of its dtype; 0 for integers


class Fingerprint(NamedTuple):
    """A few numbers from one output's reference."""

    size: int
    values: list[complex]
    allowances: list[float]  # by how much the tolerance lets each differ


@dataclass
class Measurement:
    case: Case
    status: Status
    reason: str | None = None
    timing: Timing | None = None  # never present for a wrong result; a tracked value is its one sample
    error: float | None = None
    epsilon: float = 0.0  # of the dtype in which the error arose
    accuracies: dict[str, Accuracy] = field(default_factory=dict)  # by output
    input_digests: frozenset[str] = frozenset()
    output_checksums: frozenset[int] = frozenset()
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)  # by output
    remembers: bool = False  # whether it was timed on new inputs at every call
    reruns_forward: bool = False  # whether each backward pass needed a forward one before it
    unused_iterators: list[str] = field(default_factory=list)  # that a plain benchmark got, and never ran
    check_notes: list[str] = field(default_factory=list)
    metrics: dict[str, Metric] = field(default_factory=dict)  # by the observers
    profiles: dict[str, list[Any]] = field(default_factory=dict)  # one for each of an observer's studies
    mistakes: str | None = None  # of a wrong output: which elements they are
    outputs: dict[str, Output] = field(default_factory=dict)  # kept only for a pair of commits
    cost: Cost | None = None
    transfer_seconds: float | None = None
    device: DeviceDescription | None = None
    ceilings: Ceilings | None = None
    cache: Literal["warm", "cold"] = "warm"
    libraries: dict[str, str] = field(default_factory=dict)
    output: str = ""  # the end of what the case printed, a traceback included
    wall_seconds: float = 0.0
    was_busy: bool = False  # whether other work took the processors meanwhile
    by_own_class: bool = False  # in the gate: whether head ran another class than base
    was_prevented: bool = False  # whether a skip was the machine's doing, and not the case's own choice
    trace: Trace | None = None

    @property
    def is_failure(self) -> bool:
        return self.status not in ("ok", "skipped")

    @property
    def compile_seconds(self) -> float | None:
        """What preparing the kernel and calling it once took beyond a warm call."""
        first = self.metrics.get(FIRST_CALL)
        return max(0.0, first.value - self.timing.host_seconds) if first and self.timing else None

    @property
    def roof(self) -> Roof | None:
        if not (self.cost and self.ceilings and self.timing):
            return None
        amounts = float(self.cost.flops), float(self.cost.bytes)
        return self.ceilings.roof(*amounts, self.case.dtype, self.cache == "cold")

    @property
    def notes(self) -> list[str]:
        """What a reader of a good time should know."""
        notes = [each for each in (UNCHECKED, INTERPRETED) if each == self.reason] + self.check_notes
        notes += [
            f"{each} is never run, so any work that it holds is not timed" for each in self.unused_iterators
        ]
        if timing := self.timing:
            notes += timing.clock_notes + timing.notes
        if lines := self.output.strip().splitlines():
            notes.append(f"printed, which may be in its time: {lines[-1][:200]}")
        if self.was_busy:
            notes.append(_BUSY)
        return notes if self.status == "ok" else []


def is_disturbed(notes: Iterable[str]) -> bool:
    """Whether a time says more about the machine's state than about the kernel."""
    return any(note.startswith((_BUSY, THROTTLED)) for note in notes)
