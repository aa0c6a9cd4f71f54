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
from kernelwatch.history.regressions.plain import Detector, open_regressions
from kernelwatch.history.series import CaseKey, History, Line, hardware_of
from kernelwatch.model.cases import asv_name_of

PASSED_SINCE = "a similar machine has since passed"
_LATEST_PLAIN = 5  # times

Peers = tuple[Line, ...]  # of one kind of hardware and one environment, which share their paired series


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
        self.series: dict[Line, dict[CaseKey, list[Point]]] = defaultdict(dict)
        for (line, key), points in sorted(history.points.items(), key=lambda item: item[0]):
            own = self._in_order(points)
            if any(each.has_run for each in own):
                self.series[line][key] = own
        self.newest = {
            line: max(self.position_of(points[-1]) for points in cases.values())
            for line, cases in self.series.items()
        }
        self.cases = {key: history.describe(key) for cases in self.series.values() for key in cases}
        self.keys = {info.name: key for key, info in self.cases.items() if not info.is_retired}

    def position_of(self, point: Point) -> int:
        return self.positions[point.commit]

    @cached_property
    def peers_of(self) -> dict[Line, Peers]:
        alike = defaultdict(list)
        for line in self.series:
            alike[hardware_of(self.history.machines[line]), line.environment].append(line)
        return {line: peers for peers in map(tuple, alike.values()) for line in peers}

    @cached_property
    def stretches(self) -> dict[tuple[Peers, CaseKey], list[Stretch]]:
        return {
            (peers, key): stretches_in(
                self._in_order([each for line in peers for each in self.series[line].get(key, ())])
            )
            for peers in dict.fromkeys(self.peers_of.values())
            for key in dict.fromkeys(key for line in peers for key in self.series[line])
        }

    @cached_property
    def causes(self) -> list[Cause]:
        """The open ones, and those that were accepted or set aside."""
        harms = (harm for peers, key in self.stretches for harm in self._harms_to(peers, key))
        lines = [(at, line) for at in self._accepting for line in self.commits[at].accepts]
        return causes_of(harms, lines, self._set_aside)

    def accepting(self, key: CaseKey) -> set[int]:
        """The positions of the commits with a line that accepts a change of this case."""
        names = self._names_of(key)
        return {at for at in self._accepting if any(line.covers(names) for line in self.commits[at].accepts)}

    def _in_order(self, points: Sequence[Point]) -> list[Point]:
        return sorted((each for each in points if each.commit in self.positions), key=self.position_of)

    def _harms_to(self, peers: Peers, key: CaseKey) -> Iterator[Harm]:
        info = self.cases[key]
        if info.is_retired or not (alarm := self.alarm_for(key, info.name)):
            return

        def watched(points: Sequence[Point]) -> list[Point]:
            return list(points[bisect_left(points, alarm.first_position, key=self.position_of) :])

        series = {line: self.series[line][key] for line in peers if key in self.series[line]}
        stretches = self.stretches[peers, key]
        for line, points in series.items():
            newest = self.commits[self.newest[line]].hash
            for found in open_regressions(watched(points), newest, alarm.threshold, self._detector):
                if found.kind != "slower" or not any(self._spans(each, found) for each in stretches):
                    yield self._harm(found, key, line, points[-1])
        known = [
            each for points in series.values() for each in points if each.conditions.state != "unexplained"
        ]
        latest = max(known, key=self.position_of)
        for stretch in stretches if latest.conditions.state == "ok" else ():
            if stretch.points[0].conditions.version == latest.conditions.version:
                for found in self._paired(Stretch(watched(stretch.points)), key, alarm):
                    if not self._is_mended_after(stretch, found, known):
                        yield self._harm(found, key, peers[0], latest)
                if points := watched(stretch.points):
                    for found in environment_regressions(Stretch(points), alarm.threshold):
                        yield self._harm(found, key, peers[0], latest)

    def _is_mended_after(self, stretch: Stretch, found: Regression, known: Sequence[Point]) -> bool:
        """Past the end of a stretch, only the plain times can show it."""
        end, version = self.position_of(stretch.points[-1]), found.after.conditions.version
        later = [
            each for each in known if self.position_of(each) > end and each.conditions.version == version
        ]
        times = [each.value for each in self._in_order(later) if each.value][-_LATEST_PLAIN:]
        return bool(times) and median(times) <= math.sqrt((found.old or 0) * (found.new or 0))

    def _paired(self, stretch: Stretch, key: CaseKey, alarm: Alarm) -> Iterator[Regression]:
        accepting = self.accepting(key)

        def is_accepted(before: Point, after: Point) -> bool:
            return not accepting.isdisjoint(range(self.position_of(before) + 1, self.position_of(after) + 1))

        return paired_regressions(stretch, alarm.threshold, is_accepted)

    def _spans(self, stretch: Stretch, found: Regression) -> bool:
        first, last = map(self.position_of, (stretch.points[0], stretch.points[-1]))
        is_alike = stretch.points[0].conditions.version == found.after.conditions.version
        return is_alike and first < self.position_of(found.after) <= last

    def _harm(self, found: Regression, key: CaseKey, line: Line, latest: Point) -> Harm:
        after = self.position_of(found.after)
        between = range(self.position_of(found.before) + 1 if found.before else after, after + 1)
        suspects = frozenset(at for at in between if self.commits[at].hash not in found.cleared)
        if not suspects or found.kind == "environment":
            suspects = frozenset([after])
        return Harm(
            found,
            self._names_of(key),
            self.cases[key].kernel,
            line.environment,
            suspects,
            self.position_of(latest),
        )

    def _names_of(self, key: CaseKey) -> tuple[str, str]:
        return self.cases[key].name, asv_name_of(*key)

    def _set_aside(self, harm: Harm) -> str | None:
        """Hosted runners come and go, so the machine on which a case failed may never measure its mending."""
        if harm.regression.kind not in ("wrong", "not running"):
            return None
        key = self.keys[harm.case]
        machines = self.history.machines
        gpu = machines[Line(harm.regression.after.machine, harm.environment)].get("gpu")
        alike = (
            line
            for line in self.series
            if (machines[line].get("gpu"), line.environment) == (gpu, harm.environment)
        )
        latest = (self.series[line][key][-1] for line in alike if key in self.series[line])
        passed = (each.conditions.state == "ok" and self.position_of(each) > harm.last for each in latest)
        return PASSED_SINCE if any(passed) else None
