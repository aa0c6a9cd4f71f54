"""What the gate gets wrong on this machine: counted on real comparisons, and worked out from their noise."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from random import Random

from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.model.cases import Case
from kernelwatch.verdicts.comparison import TIMED, Comparison
from kernelwatch.verdicts.estimators import Pair
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.stopping_rule import Rounds

CANDIDATE_THRESHOLDS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5)
RELIABLE = 0.95
FEWEST_PAIRS = 12  # per case, to estimate its noise
_FEWEST_TRIALS = 3  # before a calibration names a threshold
_REPLAYS = 400  # the rate then has a standard error of 1%


@dataclass
class Calibration:
    runs: int = 0  # comparisons of the commit with itself
    false_alarms: int = 0  # those of them that found a slowdown
    unplanted: Counter[str] = field(default_factory=Counter)  # their cases, by verdict
    planted: dict[float, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    noise: dict[str, list[Pair]] = field(default_factory=lambda: defaultdict(list))  # by case
    left_out: dict[str, Comparison] = field(default_factory=dict)

    def run(
        self, suites: Suites, cases: Sequence[Case], rules: Rules, trials: int, slowdowns: Sequence[float]
    ) -> None:
        """Compares a commit with itself, with and without planted slowdowns. Counts survive an interrupt."""
        for trial in range(trials):
            print(f"Trial {trial + 1} of {trials}", file=sys.stderr)
            gate = Gate(suites, self.usable(cases), rules)
            if self.count_unplanted(gate.run(), gate.evidence.values()):
                sizes = self.sizes_to_plant(cases, slowdowns)
                self.count_planted(
                    Gate(suites, self.usable(cases), replace(rules, planted=sizes)).run(), sizes
                )
        for _ in range(FEWEST_PAIRS if trials >= _FEWEST_TRIALS else 0):
            gate = Gate(suites, self.short_of_pairs(cases), rules)
            gate.run()
            self.add_noise(gate.evidence.values())

    def count_unplanted(self, comparisons: list[Comparison], evidence: Iterable[Evidence]) -> bool:
        """Counts one comparison without planted slowdowns. Returns whether any case was timed."""
        verdicts = Counter(comparison.verdict for comparison in self._timed(comparisons))
        self.runs += bool(verdicts)
        self.false_alarms += bool(verdicts["slower"])
        self.unplanted.update(verdicts)
        self.add_noise(evidence)
        return bool(verdicts)

    def add_noise(self, evidence: Iterable[Evidence]) -> None:
        for each in evidence:
            if each.is_comparable:
                self.noise[each.case.name] += each.pairs

    def short_of_pairs(self, cases: Sequence[Case]) -> list[Case]:
        """The cases with too few pairs to estimate their noise: the gate clears a quiet one after two."""
        return [each for each in self.usable(cases) if 0 < len(self.noise.get(each.name, ())) < FEWEST_PAIRS]

    def sizes_to_plant(self, cases: Sequence[Case], slowdowns: Sequence[float]) -> dict[str, float]:
        """The slowdown to plant in each case. The sizes rotate, so over the trials every case gets each."""
        names = (case.name for case in self.usable(cases))
        return {name: slowdowns[at % len(slowdowns)] for at, name in enumerate(names, self.runs)}

    def count_planted(self, comparisons: list[Comparison], sizes: Mapping[str, float]) -> None:
        for comparison in self._timed(comparisons):
            self.planted[sizes[comparison.name]][comparison.verdict] += 1

    @property
    def knows_the_noise(self) -> bool:
        return bool(self.noise) and min(map(len, self.noise.values())) >= FEWEST_PAIRS

    def usable(self, cases: Sequence[Case]) -> list[Case]:
        return [each for each in cases if each.style == "timed" and each.name not in self.left_out]

    def _timed(self, comparisons: list[Comparison]) -> list[Comparison]:
        self.left_out |= {
            comparison.name: comparison for comparison in comparisons if comparison.verdict not in TIMED
        }
        return [comparison for comparison in comparisons if comparison.verdict in TIMED]


def supported_threshold(noise: Mapping[str, Sequence[Pair]]) -> float | None:
    """The least threshold at which the gate reliably clears an unchanged case and catches twice as much.

    The recorded pairs are resampled, with sides swapped at random, and put through the gate's own rule.
    """
    chance, cases = Random(0), list(noise.values())
    replays = max(_REPLAYS, len(cases))

    def is_reliable(threshold: float, slowdown: float, wanted: str) -> bool:
        verdicts = (
            _replay(cases[at % len(cases)], chance, threshold, slowdown, len(cases)) for at in range(replays)
        )
        misses = accumulate(verdict != wanted for verdict in verdicts)
        return all(count <= (1 - RELIABLE) * replays for count in misses)

    for threshold in CANDIDATE_THRESHOLDS:
        if is_reliable(threshold, 0, "unchanged") and is_reliable(threshold, 2 * threshold, "slower"):
            return threshold
    return None


def _replay(pairs: Sequence[Pair], chance: Random, threshold: float, slowdown: float, cases: int) -> str:
    """The verdict on one resampled case, which shares the false-alarm budget among `cases` cases."""
    evidence = Evidence(Case("replayed", 0), threshold)
    rounds = Rounds({evidence.case: evidence}, parts=cases)
    for _ in rounds:
        pair = chance.choice(pairs)
        evidence.add_pair((pair.swapped() if chance.random() < 0.5 else pair).slowed(slowdown))
    return rounds.comparisons()[0].verdict
