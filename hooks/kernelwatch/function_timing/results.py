"""What `measure` and `compare` return."""

from dataclasses import dataclass, field

from kernelwatch.formatting.numbers import interval, quantity, times
from kernelwatch.gate.report.cells import both_clocks
from kernelwatch.verdicts.comparison import Clock


@dataclass(frozen=True, repr=False)
class Measured:
    """The seconds of one call, with their 99% interval."""

    seconds: float
    low: float
    high: float
    notes: tuple[str, ...] = ()
    device_seconds: float | None = None  # these two need a CUDA device
    host_seconds: float | None = None

    def __repr__(self) -> str:
        device, host = (quantity(each, "seconds") for each in (self.device_seconds, self.host_seconds))
        clocks = [f"device time {device}, host time {host}"] if device and host else []
        seconds, low, high = (quantity(each, "seconds") for each in (self.seconds, self.low, self.high))
        return "\n".join([f"{seconds} a call (99% interval: {low} to {high})", *clocks, *self.notes])


@dataclass(frozen=True, repr=False)
class Compared:
    """The time of g over that of f, with its 99% interval."""

    verdict: str  # unchanged, slower, faster, inconclusive or wrong
    ratio: float
    low: float
    high: float
    reason: str | None
    f_seconds: float
    g_seconds: float
    notes: tuple[str, ...] = ()
    clocks: dict[str, Clock] = field(default_factory=dict)  # "device" and "host", on a CUDA device

    def __repr__(self) -> str:
        f, g = (quantity(each, "seconds") for each in (self.f_seconds, self.g_seconds))
        details = f"99% interval: {interval(self.low, self.high)}; {f} -> {g}"
        figures = f"g takes {times(self.ratio)} as long as f ({details})"
        lines = [self.reason, figures] if self.verdict == "wrong" else [figures, self.reason]
        return "\n".join(
            filter(None, [f"{self.verdict}: {lines[0]}", lines[1], both_clocks(self.clocks), *self.notes])
        )
