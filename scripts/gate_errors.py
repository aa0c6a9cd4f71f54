"""How often the gate errs: its own stopping rule, on recorded and on generated noise, cut short anywhere."""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import Literal

import numpy as np

from kernelwatch.formatting.terminal import aligned
from kernelwatch.gate.report.summary import Report
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import ExitCode
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.comparison import Comparison
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.statistics import LOOKS
from kernelwatch.verdicts.stopping_rule import Rounds

# By kernel and load: 40 pairs of processes of the same code, their 30 blocks, and the two sides' seconds.
RECORDED = Path(__file__).parents[1] / "tests/data/paired-noise.npz"
_SAMPLES_A_BLOCK = 3  # the recording is regrouped, so that the best samples and the means differ

Blocks = list[list[float]]


@dataclass(frozen=True)
class Noise:
    draw: Callable[[Random, int], Sequence[Blocks]]  # a pair of processes, for the case with that number
    is_tracked: bool = False
    has_events: bool = False


def _biased(bias: Callable[[Random], float], jitter: float = 0.002) -> Callable[[Random, int], list[Blocks]]:
    """Each process keeps a bias, and each of its samples adds a little."""

    def process(chance: Random) -> Blocks:
        process_bias = bias(chance)
        return [[math.exp(process_bias + chance.gauss(0, jitter)) for _ in range(2)] for _ in range(2)]

    return lambda chance, _: [process(chance), process(chance)]


def _tracked(value: Callable[[Random], float]) -> Noise:
    return Noise(lambda chance, _: [[[value(chance)]], [[value(chance)]]], is_tracked=True)


def _stalling(chance: Random, _: int) -> list[Blocks]:
    """The best samples are steady, while each average has two speeds of its own."""

    def process() -> Blocks:
        usual, rare = chance.choice((1, 2)), chance.choice((1, 30))
        return [[chance.gauss(1, 0.002), usual * length] for length in (1, 1, rare)]

    return [process(), process()]


@cache
def _recordings() -> list[list[list[Blocks]]]:
    with np.load(RECORDED) as kernels:
        by_side = (kernels[name].transpose(0, 2, 1) for name in kernels)
        return [pairs.reshape(len(pairs), 2, -1, _SAMPLES_A_BLOCK).tolist() for pairs in by_side]


def _recorded(chance: Random, case: int) -> list[Blocks]:
    return chance.sample(chance.choice(_recordings()[case % len(_recordings())]), 2)


def _keeping_the_slow_speed(gap: float) -> Noise:
    """Base has two speeds, `gap` apart as logarithms. Head has only the slow one."""
    both, slow = _biased(lambda chance: chance.choice((0, gap))), _biased(lambda _: gap)
    return Noise(lambda chance, case: [both(chance, case)[0], slow(chance, case)[0]])


def _two_speeds(chance: Random) -> float:
    return chance.choice((0, 0.7))


NOISES = {
    "recorded": Noise(_recorded),
    "quiet": Noise(_biased(lambda chance: chance.gauss(0, 0.007))),
    "loud": Noise(_biased(lambda chance: chance.gauss(0, 0.07), jitter=0.03)),
    "heavy tails": Noise(
        _biased(lambda chance: 0.02 * chance.gauss(0, 1) / math.sqrt(chance.expovariate(1)))
    ),
    "scatter of 20%": Noise(_biased(lambda chance: chance.gauss(0, 0.14), jitter=0.01)),
    "two speeds": Noise(_biased(_two_speeds)),
    "two speeds, by events": Noise(_biased(_two_speeds), has_events=True),
    "three speeds": Noise(_biased(lambda chance: chance.choice((0, 0.3, 0.6)))),
    "stalls": Noise(_stalling),
    "tracked, two levels": _tracked(lambda chance: chance.choice((100, 200))),
    "tracked, loud": _tracked(lambda chance: chance.gauss(100, 7)),
}


ONLY_THE_SLOW_SPEED = {f"{math.exp(gap):.1f}x": _keeping_the_slow_speed(gap) for gap in (0.22, 0.7)}
_IDENTICAL = Comparison(name="identical", verdict="unchanged", identical=True, pairs=1)


def simulate(
    noise: Noise, chance: Random, cases: int, factor: float = 1.0, threshold: float = 0.05
) -> Iterator[list[Comparison]]:
    """What a cut in each round would report, and then the whole comparison. `factor` slows the first case."""
    style: Literal["value", "timed"] = "value" if noise.is_tracked else "timed"
    numbers = {Case(f"case{at}", 0, style=style): at for at in range(cases)}
    evidence = {case: Evidence(case, threshold) for case in numbers}
    rounds, first = Rounds(evidence), chance.randrange(len(_recordings()))

    def side(case: Case, blocks: Blocks, factor: float) -> Measurement:
        blocks = [[factor * sample for sample in block] for block in blocks]
        return Measurement(
            case, "ok", timing=Timing(1, blocks[0][0], blocks, blocks if noise.has_events else [])
        )

    for _, undecided in rounds:
        cut_after = chance.choice(undecided)
        for case in undecided:
            base, head = noise.draw(chance, first + numbers[case])
            evidence[case].add(side(case, base, 1), side(case, head, 1 if numbers[case] else factor))
            if case is cut_after:
                yield rounds.comparisons()
    yield rounds.comparisons()


@dataclass
class Tally:
    """Counts of outcomes, by the round in which the budget ran out. Each report also has an identical case.

    A comparison that had ended before that round counts with its final outcome.
    """

    failed: Counter[int] = field(default_factory=Counter)  # by the round of the cut; the last is no cut
    passed: Counter[int] = field(default_factory=Counter)
    cleared: Counter[int] = field(default_factory=Counter)  # the first case was unchanged or faster
    pairs: list[int] = field(default_factory=list)  # that the first case took without a cut

    @classmethod
    def of(cls, noise: Noise, cases: int, comparisons: int, factor: float = 1.0) -> "Tally":
        tally, chance = cls(), Random(0)
        for _ in range(comparisons):
            cuts = list(simulate(noise, chance, cases, factor))
            for at, compared in enumerate(cuts + cuts[-1:] * (UNCUT - len(cuts)), 1):
                code = Report("base", "head", cases=[*compared, _IDENTICAL]).exit_code
                tally.failed[at] += code == ExitCode.WORSE
                tally.passed[at] += code == ExitCode.OK
                tally.cleared[at] += compared[0].verdict in ("unchanged", "faster")
            tally.pairs.append(cuts[-1][0].pairs)
        return tally


UNCUT = LOOKS[-1] + 2
SIZES = ((1, 2000), (12, 200))  # cases, comparisons
SLOWED = 1, 1000  # a lone case needs the fewest pairs, and so passes most easily
FACTORS = 1.1, 1.5, 3


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("noises", nargs="*", metavar="NOISE", help=f"some of: {'; '.join(NOISES)}")
    names = parser.parse_args(arguments).noises or NOISES
    if unknown := set(names) - set(NOISES):
        parser.error(f"unknown noise: {'; '.join(unknown)}")
    rows = [["noise", *(f"alarms in {count} of {cases}" for cases, count in SIZES)]]
    rows[0] += [f"cleared in {SIZES[0][1]}", *(f"{factor}x passed in {SLOWED[1]}" for factor in FACTORS)]
    rows[0] += [f"{FACTORS[-1]}x caught"]
    for name in names:
        harmless = [Tally.of(NOISES[name], *size) for size in SIZES]
        slowed = [Tally.of(NOISES[name], *SLOWED, factor=factor) for factor in FACTORS]
        alarms = [max(each.failed.values()) for each in harmless]
        figures = *alarms, harmless[0].passed[UNCUT], *map(_most_passes, slowed), slowed[-1].failed[UNCUT]
        rows.append([name, *map(str, figures)])
    print("\n".join(aligned(rows, 1)))
    for gap, noise in ONLY_THE_SLOW_SPEED.items():
        passes = _most_passes(Tally.of(noise, *SLOWED))
        print(f"Of two speeds {gap} apart, head keeps the slow one: passed in {passes} of {SLOWED[1]}")


def _most_passes(tally: Tally) -> int:
    return max(tally.passed.values())


if __name__ == "__main__":
    main()
