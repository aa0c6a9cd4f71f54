"""A case, and what became of it."""

from dataclasses import dataclass, field
from typing import Literal

from kernelwatch.benchmark.cost import Cost
from kernelwatch.benchmark.naming import TIME_PREFIX
from kernelwatch.timing.plan import Timing

Status = Literal["ok", "skipped", "failed", "wrong", "timeout"]
UNCHECKED = "unchecked"  # the reason of a case that is ok, but has no reference

_BUSY_LOAD = 0.2  # well above the scheduler's rounding on a case of a quarter of a second


@dataclass(frozen=True)
class Case:
    benchmark: str  # asv's name for the timing method
    index: int  # asv's position for the parameters
    workload: str
    device: str
    dtype: str
    size: str
    tags: frozenset[str] = frozenset()
    presets: frozenset[str] = frozenset()
    timeout: float | None = None
    label: str | None = None  # its name, where a file gives it one

    @property
    def kind(self) -> str:
        return self.device.partition("/")[0]

    @property
    def variant(self) -> str:
        return self.device.partition("/")[2]

    @property
    def params(self) -> tuple[str, str, str]:
        return self.device, self.dtype, self.size

    @property
    def asv_name(self) -> str:
        return f"{self.benchmark}{self.params!r}"

    @property
    def method(self) -> str:
        return self.benchmark.rpartition(".")[2]

    @property
    def is_backward(self) -> bool:
        return self.method == f"{TIME_PREFIX}backward"

    @property
    def record_name(self) -> str:
        """Shared by a forward case and its backward twin."""
        if self.label:
            return self.label
        action = self.method.removeprefix(TIME_PREFIX)
        title = (
            self.workload if action in (self.workload, "forward", "backward") else f"{self.workload}_{action}"
        )
        return f"{title}_{self.size}_{self.dtype}_{self.kind}_{self.variant}"

    @property
    def name(self) -> str:
        return self.record_name + ("_backward" if self.is_backward else "")


@dataclass(frozen=True)
class Output:
    """An array that an unchecked kernel wrote."""

    path: str
    tolerance: float  # relative to its largest value
    is_steady: bool  # whether a second launch gave the same


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str | None = None
    timing: Timing | None = None  # never present for a wrong result
    error: float | None = None
    epsilon: float = 0.0  # of the dtype in which the error arose
    outputs: dict[str, Output] = field(default_factory=dict)  # kept only in the gate
    cost: Cost | None = None
    compile_seconds: float | None = None
    transfer_seconds: float | None = None
    libraries: dict[str, str] = field(default_factory=dict)
    output: str = ""  # the end of what the case printed, a traceback included
    wall_seconds: float = 0.0
    load: float = 0.0  # the share of the processors that other work took meanwhile

    @property
    def is_failure(self) -> bool:
        return self.status not in ("ok", "skipped")

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of a good time should know."""
        if self.status != "ok":
            return ()
        lines = self.output.strip().splitlines()
        printed = [f"printed, which may be in its time: {lines[-1][:200]}"] if lines else []
        busy = ["other processes kept the machine busy"] if self.load > _BUSY_LOAD else []
        unchecked = [UNCHECKED] if self.reason == UNCHECKED else []
        return (*unchecked, *(self.timing.notes if self.timing else ()), *printed, *busy)
