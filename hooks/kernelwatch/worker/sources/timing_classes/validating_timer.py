"""A stopwatch that looks at the outputs between its readings, where that cannot move the next one."""

from dataclasses import dataclass, field

from kernelwatch.worker.checks.repeats import LONGEST_VALIDATION, Repeats
from kernelwatch.worker.timers.timer import CallTimer


@dataclass
class ValidatingTimer(CallTimer):
    repeats: Repeats | None = field(default=None, kw_only=True)

    def _after_a_reading(self, calls: int, seconds: float) -> None:
        if self.repeats:
            self.repeats.note_calls(calls)
            self.repeats.validate_within(LONGEST_VALIDATION * seconds)
