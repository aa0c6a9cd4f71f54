"""Which of several candidates is fastest. As in the gate, a round of fresh processes is one observation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

from kernelwatch.model.cases import AxisValue
from kernelwatch.verdicts.statistics import estimate

MOST_ROUNDS = 12
_CLEARLY_SLOWER = 1.02  # the whole interval must be above this, to make up for testing after every round
_ALIKE = 1.05
_FEWEST_TO_TIE = 4  # rounds
_MOST_FOR_LOSERS = 5  # rounds; how the losers rank is worth less than who wins


@dataclass(kw_only=True)
class RankedCandidate:
    """The fields, in order, are the keys of the JSON."""

    name: str
    value: AxisValue
    ratio: float | None = None  # its time over the fastest one's
    low: float | None = None
    high: float | None = None
    place: int | None = None
    group: str  # what its rivals have in common
    seconds: float | None = None
    rounds: int = 0
    status: str = "ok"
    reason: str | None = None
    notes: list[str] = field(default_factory=list)
    format: int = 1


class Ranking:
    """The ranking of one group's candidates, which are identified by name."""

    def __init__(self) -> None:
        self._rounds: list[Mapping[str, float]] = []
        self._disqualified: set[str] = set()

    def add_round(self, levels: Mapping[str, float]) -> None:
        """`levels` has the log of each candidate's time, relative to any baseline common to the round."""
        self._rounds.append(levels)

    def disqualify(self, name: str) -> None:
        self._disqualified.add(name)

    def rounds_of(self, name: str) -> int:
        return sum(name in levels for levels in self._rounds)

    def fastest_first(self) -> list[str]:
        names = list(dict.fromkeys(name for levels in self._rounds for name in levels))
        if not (names := [name for name in names if name not in self._disqualified]):
            return []
        longest = max(names, key=self.rounds_of)  # it shares a round with every other candidate
        return sorted(names, key=lambda name: fmean(self._log_ratios(name, longest)))

    def undecided(self) -> list[str]:
        """The candidates that need another round, the fastest first. There are none, or at least two."""
        names, needed = self.fastest_first(), set()
        for position, name in enumerate(names[1:], 1):
            if not self._is_settled(name, names[0]):
                needed |= {name, names[0]}
            elif self.rounds_of(name) < _MOST_FOR_LOSERS and not self._is_settled(name, names[position - 1]):
                needed |= {name, names[position - 1], names[0]}
        return [name for name in names if name in needed] if len(self._rounds) < MOST_ROUNDS else []

    def places(self) -> dict[str, int]:
        """Each candidate's place. It ties with the best of the previous place unless it is clearly slower."""
        places: dict[str, int] = {}
        first = ""
        for position, name in enumerate(self.fastest_first(), 1):
            if not first or self._is_slower(name, first):
                first, places[name] = name, position
            places[name] = places[first]
        return places

    def ratio(self, name: str, over: str) -> tuple[float, float | None, float | None]:
        if name == over:
            return 1.0, 1.0, 1.0
        if estimated := estimate(self._log_ratios(name, over)):
            return estimated.ratio, estimated.low, estimated.high
        return math.exp(fmean(self._log_ratios(name, over))), None, None

    def _is_settled(self, name: str, faster: str) -> bool:
        log_ratios = self._log_ratios(name, faster)
        estimated, rounds = estimate(log_ratios), len(log_ratios)
        is_alike = (
            estimated is not None
            and rounds >= _FEWEST_TO_TIE
            and 1 / _ALIKE < estimated.low <= estimated.high < _ALIKE
        )
        # Two rounds may agree by luck, as when a process has two speeds.
        return is_alike or (
            self._is_slower(name, faster) and (rounds > 2 or bool(estimated and estimated.ratio > 3))
        )

    def _is_slower(self, name: str, faster: str) -> bool:
        estimated = estimate(self._log_ratios(name, faster))
        return estimated is not None and estimated.low > _CLEARLY_SLOWER

    def _log_ratios(self, name: str, over: str) -> list[float]:
        return [each[name] - each[over] for each in self._rounds if name in each and over in each]
