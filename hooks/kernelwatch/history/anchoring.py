"""A paired point of history: one case's time on a commit, as a ratio to its time on the anchor commit."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kernelwatch.model.cases import Case
from kernelwatch.verdicts import statistics
from kernelwatch.verdicts.estimators import BEST, MOST_BLOCKS, Pair
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.statistics import Estimate

# The best samples by each clock, and the host's average, which sees a cost that spares the best ones.
# EVENTS is there if they account for a call, and DEVICE on a GPU whether they do or not.
_READINGS = HOST, EVENTS, AVERAGE, DEVICE = "host", "events", "average", "device"
Ratios = dict[str, Estimate]  # by reading
ONE = Estimate(1.0, 1.0, 1.0)
# The average follows the machine's load, and beside events the host's clock follows the launch's latency.
LESSER_READING_THRESHOLDS = 4
ERRORS_OF_A_RISE = 4  # by so many it must stand out; a history has many cases, commits and chances

_FEWEST_PAIRS, _FEWEST_PAIRS_OF_A_LINK = 3, 12
_MOST_PAIRS_OF_SAME_CODE, _MOST_PAIRS_FOR_PRECISION, _MOST_PAIRS = 6, 13, 25
_MARGIN, _MARGIN_OF_A_LINK = 0.5, 0.2  # of the threshold
_OWN_SCATTER_FROM = 6  # pairs


@dataclass(frozen=True, kw_only=True)
class Pairing:
    version: str | None  # of the benchmark
    anchor: str
    ratios: Ratios  # this commit over the anchor
    pairs: int
    origin: str  # the series' first anchor; points are comparable where they share it
    link: Ratios = field(default_factory=dict)  # the anchor over the origin, if they differ
    moved: str | None = None  # why this commit became the anchor
    same_as: str | None = None  # from earlier releases: the commit whose point this one is a copy of

    def __post_init__(self) -> None:
        for commit in (self.anchor, self.origin, self.same_as or self.anchor):
            if not re.fullmatch(r"[0-9a-f]{12,64}", commit):
                raise ValueError(f"{commit[:40]!r} is no commit's hash")
        for each in (*self.ratios.values(), *self.link.values()):
            if not 1e-100 < each.low <= each.ratio <= each.high < 1e100:
                raise ValueError("a ratio must be positive, and lie within its interval")

    def level(self, reading: str) -> Estimate | None:
        """This commit over the origin. The interval leaves out the link's, which its neighbours share."""
        own, link = self.ratios.get(reading), self.link_for(reading)
        if link is ONE:
            return own
        return own and link and Estimate(own.ratio * link.ratio, own.low * link.ratio, own.high * link.ratio)

    def link_for(self, reading: str) -> Estimate | None:
        return ONE if self.anchor == self.origin else self.link.get(reading)


def as_origin(commit: str, version: str | None, moved: str | None = None) -> Pairing:
    ratios = dict.fromkeys(_READINGS, ONE)
    return Pairing(version=version, anchor=commit, origin=commit, ratios=ratios, pairs=0, moved=moved)


def as_its_anchor(point: Pairing) -> Pairing:
    """The anchor's own point, from any that was measured beside it."""
    ratios = dict.fromkeys(point.link or _READINGS, ONE)
    return replace(point, ratios=ratios, pairs=0, same_as=None)


def as_new_anchor(commit: str, bridges: Sequence[tuple[Pairing, Ratios]], pairs: int, why: str) -> Pairing:
    """Each bridge is a stored point of the old anchor, with this commit's ratio to it."""
    old, link = bridges[0][0], {}
    for reading in _READINGS:
        ways = [
            _product(stored.ratios[reading], new[reading])
            for stored, new in bridges
            if reading in stored.ratios and reading in new
        ]
        if ways and (earlier := old.link_for(reading)):
            link[reading] = _product(earlier, statistics.pooled(ways))
    ratios = dict.fromkeys(link, ONE)
    return Pairing(
        version=old.version,
        anchor=commit,
        origin=old.origin,
        ratios=ratios,
        link=link,
        pairs=pairs,
        moved=why,
    )


def ratios_in(pairs: Sequence[Pair]) -> Ratios:
    """Empty where too little was measured."""
    if not all(pair.has_ratio for pair in pairs):
        return {}
    readings = {
        HOST: [pair.points["host", BEST].log_ratio for pair in pairs],
        EVENTS: [pair.points["events", BEST].log_ratio for pair in pairs if pair.timer == "events"],
        AVERAGE: [pair.points["host", MOST_BLOCKS].log_ratio for pair in pairs],
        DEVICE: [
            each.log_ratio for pair in pairs if pair.on_gpu and (each := pair.points.get(("events", BEST)))
        ],
    }
    if len(pairs) < _FEWEST_PAIRS:
        return {}
    return {name: _estimate(each) for name, each in readings.items() if 2 * len(each) > len(pairs)}


class AnchoredRounds:
    """The stopping rule. Changed code needs as many pairs to show that its time stayed as that it moved."""

    def __init__(self, evidence: Mapping[Case, Evidence], expected: Mapping[Case, Ratios] | None) -> None:
        """`expected` holds the ratios of the nearest measured commit. Without it, a link is measured."""
        self._evidence, self._expected = evidence, expected
        self._pairs_of_a_change = statistics.fewest_pairs(statistics.alarm_level(len(evidence)))

    def __iter__(self) -> Iterator[tuple[int, list[Case]]]:
        for pair in range(1, _MOST_PAIRS + 1):
            # A visit that gave no pair will give none the next time.
            running = (case for case, each in self._evidence.items() if len(each.pairs) == pair - 1)
            if not (undecided := [case for case in running if self.wants_more(case)]):
                return
            yield pair, undecided

    def wants_more(self, case: Case) -> bool:
        evidence, rounds = self._evidence[case], len(self._evidence[case].pairs)
        if not evidence.is_comparable or rounds >= _MOST_PAIRS:
            return False
        if not (found := ratios_in(evidence.pairs)):
            return rounds < _FEWEST_PAIRS
        limit, main = math.log1p(evidence.threshold), EVENTS if EVENTS in found else HOST
        margin = math.log(found[main].high) - found[main].log
        if self._expected is None:
            return rounds < _FEWEST_PAIRS_OF_A_LINK or margin > _MARGIN_OF_A_LINK * limit
        has_changed = any(
            abs(found[name].log - each.log)
            > _MARGIN * limit * (1 if name in (main, DEVICE) else LESSER_READING_THRESHOLDS)
            for name, each in self._expected[case].items()
            if name in found
        )
        is_same = evidence.ran_same_code and not has_changed
        if not is_same and rounds < self._pairs_of_a_change:
            return True
        if margin > _MARGIN * limit and rounds < (
            _MOST_PAIRS_OF_SAME_CODE if is_same else _MOST_PAIRS_FOR_PRECISION
        ):
            return True
        # Until the history can either report a rise or rule out one of twice the threshold.
        before = self._expected[case].get(main, ONE)
        change = Estimate.of(found[main].log - before.log, math.hypot(found[main].error, before.error))
        return change.high > 1 + 2 * evidence.threshold and change.log <= ERRORS_OF_A_RISE * change.error


def _estimate(log_ratios: Sequence[float]) -> Estimate:
    own = statistics.estimate(log_ratios) if len(log_ratios) >= _OWN_SCATTER_FROM else None
    return own or statistics.early_estimate(log_ratios)


def _product(one: Estimate, other: Estimate) -> Estimate:
    return Estimate.of(one.log + other.log, math.hypot(one.error, other.error))
