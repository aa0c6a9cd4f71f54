"""A paired point of history: one case's time on a commit, as a ratio to its time on the anchor commit."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kernelwatch.model.cases import Case
from kernelwatch.verdicts import statistics
from kernelwatch.verdicts.estimators import BEST, BLOCK_MEAN, Pair
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.statistics import Estimate

# The best samples by each clock, and the host's average, which shows a cost that only some calls pay.
# Two use the device's events: BY_EVENTS if those cover the whole call, and BY_DEVICE on any GPU.
_ESTIMATORS = BY_HOST, BY_EVENTS, ON_AVERAGE, BY_DEVICE = "host", "events", "average", "device"
Ratios = dict[str, Estimate]  # by estimator
ONE = Estimate(1.0, 1.0, 1.0)
# Load moves the average, and launch latency moves the host's time of a case that is timed by events.
# So those estimators must rise by this many times the threshold.
NOISY_ESTIMATOR_THRESHOLDS = 4
ERRORS_OF_A_RISE = 4  # standard errors; so many, since a history tests many cases at many commits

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

    def level(self, estimator: str) -> Estimate | None:
        """This commit over the origin. The interval leaves out the link's, which its neighbours share."""
        over_anchor, link = self.ratios.get(estimator), self.link_for(estimator)
        if link is ONE:
            return over_anchor
        if not (over_anchor and link):
            return None
        return Estimate(
            over_anchor.ratio * link.ratio, over_anchor.low * link.ratio, over_anchor.high * link.ratio
        )

    def link_for(self, estimator: str) -> Estimate | None:
        return ONE if self.anchor == self.origin else self.link.get(estimator)


def as_origin(commit: str, version: str | None, moved: str | None = None) -> Pairing:
    ratios = dict.fromkeys(_ESTIMATORS, ONE)
    return Pairing(version=version, anchor=commit, origin=commit, ratios=ratios, pairs=0, moved=moved)


def as_its_anchor(point: Pairing) -> Pairing:
    """The anchor's own point, made from any point that was measured against it."""
    ratios = dict.fromkeys(point.link or _ESTIMATORS, ONE)
    return replace(point, ratios=ratios, pairs=0, same_as=None)


def as_new_anchor(commit: str, bridges: Sequence[tuple[Pairing, Ratios]], pairs: int, why: str) -> Pairing:
    """Each bridge is a stored point of the old anchor, with this commit's ratio to it."""
    old, link = bridges[0][0], {}
    for estimator in _ESTIMATORS:
        ways = [
            _product(stored.ratios[estimator], new[estimator])
            for stored, new in bridges
            if estimator in stored.ratios and estimator in new
        ]
        if ways and (earlier := old.link_for(estimator)):
            link[estimator] = _product(earlier, statistics.pooled(ways))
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
    estimators = {
        BY_HOST: [pair.points["host", BEST].log_ratio for pair in pairs],
        BY_EVENTS: [pair.points["events", BEST].log_ratio for pair in pairs if pair.timer == "events"],
        ON_AVERAGE: [pair.points["host", BLOCK_MEAN].log_ratio for pair in pairs],
        BY_DEVICE: [
            each.log_ratio for pair in pairs if pair.on_gpu and (each := pair.points.get(("events", BEST)))
        ],
    }
    if len(pairs) < _FEWEST_PAIRS:
        return {}
    return {name: _estimate(each) for name, each in estimators.items() if 2 * len(each) > len(pairs)}


class AnchoredRounds:
    """The stopping rule. Changed code gets as many pairs to show no change as it would need to show one."""

    def __init__(self, evidence: Mapping[Case, Evidence], expected: Mapping[Case, Ratios] | None) -> None:
        """`expected` holds the ratios of the nearest measured commit. Without it, a link is measured."""
        self._evidence, self._expected = evidence, expected
        self._pairs_of_a_change = statistics.fewest_pairs(statistics.alarm_level(len(evidence)))

    def __iter__(self) -> Iterator[tuple[int, list[Case]]]:
        for pair in range(1, _MOST_PAIRS + 1):
            # A trial that gave no pair will give none the next time.
            running = (case for case, each in self._evidence.items() if len(each.pairs) == pair - 1)
            if not (undecided := [case for case in running if self.wants_more(case)]):
                return
            yield pair, undecided

    def wants_more(self, case: Case) -> bool:
        evidence, rounds = self._evidence[case], len(self._evidence[case].pairs)
        if not evidence.is_comparable or rounds >= _MOST_PAIRS:
            return False
        if not (ratios := ratios_in(evidence.pairs)):
            return rounds < _FEWEST_PAIRS
        limit, main = math.log1p(evidence.threshold), BY_EVENTS if BY_EVENTS in ratios else BY_HOST
        margin = math.log(ratios[main].high) - ratios[main].log
        if self._expected is None:
            return rounds < _FEWEST_PAIRS_OF_A_LINK or margin > _MARGIN_OF_A_LINK * limit
        has_changed = any(
            abs(ratios[name].log - each.log)
            > _MARGIN * limit * (1 if name in (main, BY_DEVICE) else NOISY_ESTIMATOR_THRESHOLDS)
            for name, each in self._expected[case].items()
            if name in ratios
        )
        is_same = evidence.ran_same_code and not has_changed
        if not is_same and rounds < self._pairs_of_a_change:
            return True
        if margin > _MARGIN * limit and rounds < (
            _MOST_PAIRS_OF_SAME_CODE if is_same else _MOST_PAIRS_FOR_PRECISION
        ):
            return True
        # Go on until the history can either report a rise or rule out one of twice the threshold.
        before = self._expected[case].get(main, ONE)
        change = Estimate.of(ratios[main].log - before.log, math.hypot(ratios[main].error, before.error))
        return change.high > 1 + 2 * evidence.threshold and change.log <= ERRORS_OF_A_RISE * change.error


def _estimate(log_ratios: Sequence[float]) -> Estimate:
    by_scatter = statistics.estimate(log_ratios) if len(log_ratios) >= _OWN_SCATTER_FROM else None
    return by_scatter or statistics.early_estimate(log_ratios)


def _product(one: Estimate, other: Estimate) -> Estimate:
    return Estimate.of(one.log + other.log, math.hypot(one.error, other.error))
