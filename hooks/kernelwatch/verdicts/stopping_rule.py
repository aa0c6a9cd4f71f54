"""The stopping rule of a whole comparison. The gate drives it, and so do the simulations of its errors."""

from collections.abc import Iterator, Mapping

from kernelwatch.model.cases import Case
from kernelwatch.verdicts.comparison import Comparison
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.statistics import LOOKS, alarm_level


class Rounds:
    """Iterating gives each round's number and its undecided cases. The caller adds a pair to each of them.

    The caller may stop anywhere, also within a round; `comparisons` then tells what is known.
    """

    def __init__(self, evidence: Mapping[Case, Evidence], parts: int = 1, is_quick: bool = False) -> None:
        self._evidence, self._parts, self._is_quick = evidence, parts, is_quick
        self._finished = False

    def __iter__(self) -> Iterator[tuple[int, list[Case]]]:
        for number in range(1, LOOKS[-1] + 2):  # one more, for a case whose first pair was set aside
            if not (undecided := [case for case, each in self._evidence.items() if self._wants_a_pair(each)]):
                break
            yield number, undecided
            level = self._level
            for case in undecided:
                self._evidence[case].look(level)
        self._finished = True

    def comparisons(self, why_stopped: str = "stopped") -> list[Comparison]:
        level, comparisons = self._level, []
        for evidence in self._evidence.values():
            if not self._finished:
                evidence = evidence.last_look(level)
            why = "checked only" if self._is_quick else "too noisy, or too near the threshold"
            case = evidence.comparison(why if self._finished else why_stopped)
            if evidence.is_open and case.verdict == "inconclusive":
                case.blocks_pass |= not evidence.is_cleared(level)
                if not self._finished and evidence.looks_slower:
                    case.looks_slower, case.reason = True, f"{why_stopped} while it looked slower"
            comparisons.append(case)
        return comparisons

    def _wants_a_pair(self, evidence: Evidence) -> bool:
        if not evidence.is_open or len(evidence.pairs) == LOOKS[-1]:
            return False
        return not (self._is_quick and evidence.pairs) or evidence.looks_slower

    @property
    def _level(self) -> float:
        return alarm_level(self._parts * sum(each.weight for each in self._evidence.values()))
