"""Validating the calls that follow a checked one, by comparing their results with its result bit for bit.

Only a result that differs, as one from atomics may, needs the reference again.
"""

import math
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from kernelwatch.worker.base_class.operands import Operands

# A share of a sample's time. A validation evicts from the caches at most what it reads, and the kernel
# refetches that about as quickly, so this share also bounds what it adds to the next sample.
_LONGEST_VALIDATION = 0.03
_INTERRUPTION_SECONDS = 0.01  # a shorter validation is timed again: it may have been cold or preempted
_LONGEST_SECONDS = 3.0  # the time limit on the calls that a plan requires


class Repeats:
    def __init__(self, operands: "Operands", judge: Callable[[str], object]) -> None:
        """`judge` checks the outputs against the reference of the loaded input."""
        self._operands, self._judge = operands, judge
        self._accepted: dict[int, dict[str, NDArray[Any]]] = {}  # by generation
        self._suspect: dict[str, NDArray[Any]] = {}
        self._has_unseen_result = self._is_poisoned = False
        self._may_poison = True
        self._validation_seconds = math.inf
        self._in_a_row = self._most_in_a_row = 0  # consecutive calls whose results were all validated

    @property
    def knows_this_input(self) -> bool:
        return self._operands.generation in self._accepted

    def accept(self, outputs: Iterable[str]) -> None:
        """Keeps the outputs, which have just passed their check, to compare later calls with."""
        self._accepted[self._operands.generation] = self._operands.copies(outputs)
        if math.isinf(self._validation_seconds):
            self._is_as_accepted()  # which tells how long a validation takes
            for _ in range(2 if self._validation_seconds < _INTERRUPTION_SECONDS else 0):
                self._is_as_accepted()
        self._note_a_validation()

    @property
    def accepted(self) -> dict[str, NDArray[Any]]:
        """The outputs that passed on the loaded input."""
        return self._accepted[self._operands.generation]

    @property
    def outputs(self) -> list[str]:
        return list(self._accepted[0])

    @property
    def checksums(self) -> frozenset[int]:
        """The CRC-32 of each accepted output on the first input."""
        return frozenset(zlib.crc32(each.tobytes()) for each in self._accepted[0].values())

    def accept_on_trust(self, checked: Collection[frozenset[int]]) -> None:
        """Accepts the outputs unjudged, unless they differ from all that passed elsewhere (`checked`).

        Without the reference it is unknown which arrays the method writes, so none may be poisoned.
        """
        self._may_poison = False
        returned = self._operands.returned
        self.accept({**self._operands.results, **returned.parts, **returned.state})
        if checked and not any(map(self.checksums.issuperset, checked)):
            self._judge("in another process, ")

    def note_calls(self, number: int) -> None:
        self._in_a_row = 0 if number > 1 or self._has_unseen_result else self._in_a_row
        self._has_unseen_result, self._is_poisoned = True, False

    def check(self) -> None:
        """Judge the call that was just made, if its input has a reference."""
        if self.knows_this_input:
            if not self._is_as_accepted():
                self._judge("on a repeated call, ")
            self._note_a_validation()

    def poison(self) -> None:
        """Overwrites the outputs, which shows a call that writes nothing."""
        if self._may_poison:
            self._operands.poison(self._accepted[0])
            self._is_poisoned = True

    def after_a_sample(self, calls: int, seconds: float) -> None:
        self.note_calls(calls)
        self.validate_within(_LONGEST_VALIDATION * seconds)

    def validate_within(self, seconds: float) -> None:
        """Validates the last result and poisons the outputs between samples, if that fits in `seconds`."""
        if self._can_validate_within(seconds) and self._validate():
            self.poison()

    def follows_calls_of(self, seconds: float) -> bool:
        """Whether calls that long leave time to validate every result between the samples."""
        return self._can_validate_within(_LONGEST_VALIDATION * seconds)

    def end_the_timing(self) -> None:
        """Judges any result that differed while timing, and replaces poison with a result, as in real use."""
        self._validate()
        if self._suspect:
            self._operands.put_back(self._suspect)
            self._suspect = {}
            self._judge("during the timing, ")
        elif self._is_poisoned:
            self._operands.put_back(self._accepted[0])

    def missing_from_a_row_of(self, calls: int) -> int:
        return 0 if self._most_in_a_row >= calls else calls - self._in_a_row

    def _can_validate_within(self, seconds: float) -> bool:
        return 1.5 * self._validation_seconds <= seconds  # poisoning adds half as much again

    def _validate(self) -> bool:
        """Whether it compared a result. A mismatch is judged later: a reference's threads disturb timing."""
        if not self._has_unseen_result or not self.knows_this_input or self._suspect:
            return False
        if not self._is_as_accepted():
            self._suspect = self._operands.copies(self._accepted[0])
        self._note_a_validation()
        return True

    def _note_a_validation(self) -> None:
        self._has_unseen_result, self._in_a_row = False, self._in_a_row + 1
        self._most_in_a_row = max(self._most_in_a_row, self._in_a_row)

    def _is_as_accepted(self) -> bool:
        started, accepted = time.perf_counter(), self._accepted[self._operands.generation]
        is_same = all(self._operands.holds(name, values) for name, values in accepted.items())
        self._validation_seconds = min(self._validation_seconds, time.perf_counter() - started)
        return is_same


def affordable(fewest: int, seconds: float) -> Iterator[int]:
    """Yields 0, 1, ... for `seconds`, and on up to `fewest` counts unless `_LONGEST_SECONDS` pass first."""
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < (max(_LONGEST_SECONDS, seconds) if count < fewest else seconds):
        yield count
        count += 1
