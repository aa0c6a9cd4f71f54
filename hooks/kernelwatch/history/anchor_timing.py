"""`asv run` under `paired_history`: timing a commit beside each case's anchor, and moving a lost anchor."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from kernelwatch.builds.asv_services import CommandError
from kernelwatch.builds.commits import commits_around, resolve_commit
from kernelwatch.builds.configurations import Configuration
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.pair import build_pair
from kernelwatch.formatting.terminal import printable
from kernelwatch.gate.commit_pair import open_pair
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.history.neighbours import Neighbour, neighbours_of
from kernelwatch.history.paired_ratios import (
    AnchoredRounds,
    Pairing,
    Ratios,
    as_its_anchor,
    as_new_anchor,
    as_origin,
    ratios_in,
)
from kernelwatch.history.storage.writer import ResultWriter, stored_key
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError, NotComparableError
from kernelwatch.verdicts.evidence import Evidence

_BRIDGES, _MOST_TRIED = 2, 4  # how many measured commits link a new anchor, and are tried
_NEAREST_UNPAIRED = 5  # an unpaired series takes its first anchor from this many nearest commits


class Anchors:
    """Times one commit beside its anchors. A timed case counts as finished only once it has its ratio."""

    def __init__(
        self, environment: BuildEnvironment, commit: str, versions: Mapping[Case, str], writer: ResultWriter
    ) -> None:
        """Create it before the commit's unpaired times are stored. `versions` has the pairable cases."""
        assert writer.path
        self._environment, self._commit, self._versions, self._writer = environment, commit, versions, writer
        self._workspace, self._log = environment.workspace, environment.workspace.log
        self._neighbours = neighbours_of(writer.path, commits_around(self._workspace.repository, commit))
        self._points: dict[Case, Pairing] = {}  # filled as they are made, so that an interrupt keeps them
        writer.unpaired = set(map(stored_key, versions))

    def pair_timed_cases(self) -> None:
        try:
            self._pair([case for case in self._versions if stored_key(case) in self._writer.timed])
        except (NotComparableError, BadInputError, CommandError) as error:
            self._log.warning(printable(f"This commit stays without its ratios: {error}"))
        finally:
            self._writer.add_pairings(self._points)

    def _pair(self, cases: Sequence[Case]) -> None:
        by_anchor: dict[str, dict[Case, Pairing]] = defaultdict(dict)
        for case in cases:
            nearest = next((point for _, point in self._points_of(case)), None) or self._first(case)
            if nearest:
                by_anchor[nearest.anchor][case] = nearest
        if any(all(case not in each for each in by_anchor.values()) for case in cases):
            self._log.warning(
                printable(f"No new series starts while an anchor may be hidden: {self._damage()}")
            )
        for anchor, nearest_points in by_anchor.items():
            if anchor == self._commit:
                self._points |= {case: as_its_anchor(point) for case, point in nearest_points.items()}
            elif lost := self._beside_anchor(anchor, nearest_points):
                self._move(nearest_points, lost)

    def _points_of(self, case: Case) -> Iterator[tuple[Neighbour, Pairing]]:
        """The stored paired points of the case's current version, the nearest commit first."""
        for neighbour in self._neighbours:
            point = neighbour.details.paired.get(case.asv_name)
            if point and point.version == self._versions[case]:
                yield neighbour, point

    def _first(self, case: Case) -> Pairing | None:
        """A first anchor: the nearest timed commit, else this one. None if a damaged file may hide one."""
        version = self._versions[case]
        timed = (each.result.commit for each in self._nearest() if each.has_time(case, version))
        if anchor := next(filter(self._exists, timed), None):
            return as_origin(anchor, version)
        return None if self._damage() else as_origin(self._commit, version)

    def _nearest(self) -> Iterator[Neighbour]:
        return islice(
            (each for each in self._neighbours if not self._is_this_commits(each.path)), _NEAREST_UNPAIRED
        )

    def _damage(self) -> str | None:
        return next(filter(None, (each.damage for each in self._nearest())), None)

    def _beside_anchor(self, anchor: str, nearest: Mapping[Case, Pairing]) -> dict[Case, str]:
        """Times the cases beside the anchor. Returns those that the anchor cannot run, with the reasons."""
        if not self._exists(anchor):
            return dict.fromkeys(nearest, f"the anchor {anchor[:10]} is no longer in the repository")
        self._log.info(f"Timing {_counted(nearest)} beside the anchor {anchor[:8]}")
        expected = {case: point.ratios for case, point in nearest.items()}
        evidence: dict[Case, Evidence] = {}
        try:
            self._measure(self._workspace.config, anchor, list(nearest), expected, evidence)
        except NotComparableError as error:
            return dict.fromkeys(nearest, f"the anchor is lost: {error}")
        finally:
            rounds = AnchoredRounds(evidence, expected)
            for case, each in evidence.items():
                if each.is_comparable and not rounds.wants_more(case) and (ratios := ratios_in(each.pairs)):
                    of_anchor_itself = as_its_anchor(nearest[case])
                    self._points[case] = replace(
                        of_anchor_itself, ratios=ratios, pairs=len(each.pairs), moved=None
                    )
        lost = {}
        for case, each in evidence.items():
            of_anchor, of_commit = each.obstacles
            if of_commit:  # which is no reason to give up the anchor
                self._log.warning(
                    printable(
                        f"{case.name} gets no ratio, since this commit did not run in a pair: {of_commit}"
                    )
                )
            elif of_anchor:
                lost[case] = f"the anchor {anchor[:10]} cannot run it: {of_anchor}"
        return lost

    def _move(self, nearest: Mapping[Case, Pairing], lost: Mapping[Case, str]) -> None:
        """Makes this commit the anchor, linked to the old one through commits that have stored ratios."""
        # If it is this commit that does not build, this raises, and the anchor stays.
        build_pair([self._environment], self._workspace.config, self._commit, self._commit)
        ways = {case: dict(self._bridges_for(case, nearest[case])) for case in lost}
        bridges: dict[Case, list[tuple[Pairing, Ratios]]] = defaultdict(list)
        pairs: dict[Case, int] = defaultdict(int)
        # As in the gate, an earlier commit may run its own class, should the kernel's interface have changed.
        config = self._workspace.config.per_commit()
        for commit in dict.fromkeys(commit for each in ways.values() for commit in each):
            if cases := [case for case in lost if commit in ways[case] and len(bridges[case]) < _BRIDGES]:
                self._log.info(f"Linking a new anchor for {_counted(cases)} through {commit[:8]}")
                evidence: dict[Case, Evidence] = {}
                with suppress(NotComparableError):
                    self._measure(config, commit, cases, None, evidence)
                for case, each in evidence.items():
                    if each.is_comparable and (ratios := ratios_in(each.pairs)):
                        bridges[case].append((ways[case][commit], ratios))
                        pairs[case] += len(each.pairs)
        for case, why in lost.items():
            if bridges[case]:
                self._points[case] = as_new_anchor(self._commit, bridges[case], pairs[case], why)
            else:
                self._points[case] = as_origin(self._commit, self._versions[case], why)
        for why in dict.fromkeys(lost.values()):
            moved = [case for case in lost if lost[case] == why]
            unlinked = [case for case in moved if not bridges[case]]
            start = (
                f" No measured commit could link {_counted(unlinked)}, so a new series starts."
                if unlinked
                else ""
            )
            self._log.warning(
                printable(f"{self._commit[:8]} is now the anchor of {_counted(moved)}, since {why}.{start}")
            )

    def _bridges_for(self, case: Case, nearest: Pairing) -> Iterator[tuple[str, Pairing]]:
        """Other commits with a ratio to the old anchor. Copies of a point share its error, so count once."""
        sources = set[str]()
        for neighbour, point in self._points_of(case):
            if point.anchor == nearest.anchor and not self._is_this_commits(neighbour.path):
                commit = neighbour.result.commit
                if (source := point.same_as or commit) not in sources and self._exists(commit):
                    sources.add(source)
                    yield commit, point
            if len(sources) == _MOST_TRIED:
                return

    def _measure(
        self,
        config: Configuration,
        base: str,
        cases: Sequence[Case],
        expected: Mapping[Case, Ratios] | None,
        evidence: dict[Case, Evidence],
    ) -> None:
        rules = Rules(measures_all=self._workspace.settings.measure_all, compares_results=False)
        try:
            with open_pair(self._environment, base, self._commit, config) as pair:
                catalogues = filter(None, (side.catalogue for side in pair.suites.sides))
                known = {name: case for each in catalogues for name, case in each.cases.items()}
                by_discovered = {known[case.name]: case for case in cases if case.name in known}
                gate = Gate(pair.suites, list(by_discovered), rules, pair.change)
                evidence |= {by_discovered[case]: each for case, each in gate.evidence.items()}
                wanted = expected and {case: expected[by_discovered[case]] for case in by_discovered}
                self._log.flush()
                gate.observe(AnchoredRounds(gate.evidence, wanted))
        except NotComparableError:  # raised after the rounds if a side read the working tree
            evidence.clear()
            raise

    def _is_this_commits(self, result_file: Path) -> bool:
        return self._commit.startswith(result_file.name.partition("-")[0])

    def _exists(self, commit: str) -> bool:
        with suppress(BadInputError):
            return bool(commit) and resolve_commit(self._workspace.repository, commit) == commit
        return False


def _counted(cases: Sequence[Case] | Mapping[Case, Any]) -> str:
    return next(iter(cases)).name if len(cases) == 1 else f"{len(cases)} cases"
