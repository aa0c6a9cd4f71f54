"""The history along one branch: its series in the order of its commits, and what has made them worse."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from statistics import median
from typing import NamedTuple

from kernelwatch.gate.acceptance import Acceptance
from kernelwatch.history.paired_series import Stretch, stretches_in
from kernelwatch.history.points import Point, Regression
from kernelwatch.history.regressions.causes import Cause, Harm, causes_of
from kernelwatch.history.regressions.environment import environment_regressions
from kernelwatch.history.regressions.paired import paired_regressions
from kernelwatch.history.regressions.unpaired import Detector, open_regressions
from kernelwatch.history.series import CaseKey, History, Testbed, hardware_of
from kernelwatch.model.cases import asv_name_of

PASSED_SINCE = "a similar machine has since passed"
_LATEST_UNPAIRED = 5  # how many of the latest unpaired times decide whether a regression is undone

Peers = tuple[Testbed, ...]  # of one kind of hardware and one environment, which share their paired series


class Commit(NamedTuple):
    hash: str
    date: int | None  # seconds since 1970
    subject: str
    accepts: Sequence[Acceptance] = ()  # in its message, and in those of the commits that it merged


class Alarm(NamedTuple):
    """When a series counts as worse."""

    threshold: float
    first_position: int = 0  # on the branch; what comes before is left out


AlarmFor = Callable[[CaseKey, str], Alarm | None]  # by the case and its name


class BranchHistory:
    def __init__(
        self, history: History, name: str, commits: Sequence[Commit], detector: Detector, alarm_for: AlarmFor
    ) -> None:
        """`commits` are the branch's first parents, oldest first."""
        self.history, self.name, self.commits = history, name, commits
        self._detector, self.alarm_for = detector, alarm_for
        self.positions = {commit.hash: position for position, commit in enumerate(commits)}
        self._accepting = [position for position, commit in enumerate(commits) if commit.accepts]
        self.series: dict[Testbed, dict[CaseKey, list[Point]]] = defaultdict(dict)
        for (testbed, key), points in sorted(history.points.items(), key=lambda item: item[0]):
            ordered = self._in_order(points)
            if any(each.has_run for each in ordered):
                self.series[testbed][key] = ordered
        self.newest = {
            testbed: max(self.position_of(points[-1]) for points in cases.values())
            for testbed, cases in self.series.items()
        }
        self.cases = {key: history.describe(key) for cases in self.series.values() for key in cases}
        self.keys = {info.name: key for key, info in self.cases.items() if not info.is_retired}

    def position_of(self, point: Point) -> int:
        return self.positions[point.commit]

    @cached_property
    def peers_of(self) -> dict[Testbed, Peers]:
        alike = defaultdict(list)
        for testbed in self.series:
            alike[hardware_of(self.history.machines[testbed]), testbed.environment].append(testbed)
        return {testbed: peers for peers in map(tuple, alike.values()) for testbed in peers}

    @cached_property
    def stretches(self) -> dict[tuple[Peers, CaseKey], list[Stretch]]:
        return {
            (peers, key): stretches_in(
                self._in_order([each for testbed in peers for each in self.series[testbed].get(key, ())])
            )
            for peers in dict.fromkeys(self.peers_of.values())
            for key in dict.fromkeys(key for testbed in peers for key in self.series[testbed])
        }

    @cached_property
    def causes(self) -> list[Cause]:
        """All causes of regressions: the open ones, and those that were accepted or set aside."""
        harms = (harm for peers, key in self.stretches for harm in self._harms_to(peers, key))
        acceptances = [(at, each) for at in self._accepting for each in self.commits[at].accepts]
        return causes_of(harms, acceptances, self._set_aside)

    def accepting(self, key: CaseKey) -> set[int]:
        """The positions of the commits with a line that accepts a change of this case."""
        names = self._names_of(key)
        return {at for at in self._accepting if any(each.covers(names) for each in self.commits[at].accepts)}

    def _in_order(self, points: Sequence[Point]) -> list[Point]:
        return sorted((each for each in points if each.commit in self.positions), key=self.position_of)

    def _harms_to(self, peers: Peers, key: CaseKey) -> Iterator[Harm]:
        info = self.cases[key]
        if info.is_retired or not (alarm := self.alarm_for(key, info.name)):
            return

        def watched(points: Sequence[Point]) -> list[Point]:
            return list(points[bisect_left(points, alarm.first_position, key=self.position_of) :])

        series = {testbed: self.series[testbed][key] for testbed in peers if key in self.series[testbed]}
        stretches = self.stretches[peers, key]
        for testbed, points in series.items():
            newest = self.commits[self.newest[testbed]].hash
            for regression in open_regressions(watched(points), newest, alarm.threshold, self._detector):
                if regression.kind != "slower" or not any(
                    self._spans(each, regression) for each in stretches
                ):
                    yield self._harm(regression, key, testbed, points[-1])
        points_of_peers = [
            each for points in series.values() for each in points if each.conditions.state != "unexplained"
        ]
        latest = max(points_of_peers, key=self.position_of)
        for stretch in stretches if latest.conditions.state == "ok" else ():
            if stretch.points[0].conditions.version == latest.conditions.version:
                for regression in self._paired(Stretch(watched(stretch.points)), key, alarm):
                    if not self._is_undone_after(stretch, regression, points_of_peers):
                        yield self._harm(regression, key, peers[0], latest)
                if points := watched(stretch.points):
                    for regression in environment_regressions(Stretch(points), alarm.threshold):
                        yield self._harm(regression, key, peers[0], latest)

    def _is_undone_after(
        self, stretch: Stretch, regression: Regression, points_of_peers: Sequence[Point]
    ) -> bool:
        """Whether the unpaired times after the stretch's end show that the regression is undone."""
        end, version = self.position_of(stretch.points[-1]), regression.after.conditions.version
        later = [
            each
            for each in points_of_peers
            if self.position_of(each) > end and each.conditions.version == version
        ]
        times = [each.value for each in self._in_order(later) if each.value][-_LATEST_UNPAIRED:]
        return bool(times) and median(times) <= math.sqrt((regression.old or 0) * (regression.new or 0))

    def _paired(self, stretch: Stretch, key: CaseKey, alarm: Alarm) -> Iterator[Regression]:
        accepting = self.accepting(key)

        def is_accepted(before: Point, after: Point) -> bool:
            return not accepting.isdisjoint(range(self.position_of(before) + 1, self.position_of(after) + 1))

        return paired_regressions(stretch, alarm.threshold, is_accepted)

    def _spans(self, stretch: Stretch, regression: Regression) -> bool:
        first, last = map(self.position_of, (stretch.points[0], stretch.points[-1]))
        is_alike = stretch.points[0].conditions.version == regression.after.conditions.version
        return is_alike and first < self.position_of(regression.after) <= last

    def _harm(self, regression: Regression, key: CaseKey, testbed: Testbed, latest: Point) -> Harm:
        after = self.position_of(regression.after)
        between = range(self.position_of(regression.before) + 1 if regression.before else after, after + 1)
        suspects = frozenset(at for at in between if self.commits[at].hash not in regression.cleared)
        if not suspects or regression.kind == "environment":
            suspects = frozenset([after])
        return Harm(
            regression,
            self._names_of(key),
            self.cases[key].kernel,
            testbed.environment,
            suspects,
            self.position_of(latest),
        )

    def _names_of(self, key: CaseKey) -> tuple[str, str]:
        return self.cases[key].name, asv_name_of(*key)

    def _set_aside(self, harm: Harm) -> str | None:
        """A reason to close a failure, if a like machine has since passed. Hosted runners come and go."""
        if harm.regression.kind not in ("wrong", "not running"):
            return None
        key = self.keys[harm.case]
        machines = self.history.machines
        gpu = machines[Testbed(harm.regression.after.machine, harm.environment)].get("gpu")
        alike = (
            testbed
            for testbed in self.series
            if (machines[testbed].get("gpu"), testbed.environment) == (gpu, harm.environment)
        )
        latest = (self.series[testbed][key][-1] for testbed in alike if key in self.series[testbed])
        passed = (each.conditions.state == "ok" and self.position_of(each) > harm.last for each in latest)
        return PASSED_SINCE if any(passed) else None
