"""A timer that validates the outputs between samples, if that is too quick to disturb the next one."""

from dataclasses import dataclass, field

from kernelwatch.worker.checks.repeats import LONGEST_VALIDATION, Repeats
from kernelwatch.worker.timers.timer import CallTimer


@dataclass
class ValidatingTimer(CallTimer):
    repeats: Repeats | None = field(default=None, kw_only=True)

    def _after_a_sample(self, calls: int, seconds: float) -> None:
        if self.repeats:
            self.repeats.note_calls(calls)
            self.repeats.validate_within(LONGEST_VALIDATION * seconds)
