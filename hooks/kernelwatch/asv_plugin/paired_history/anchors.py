"""Timing a commit in turns with each case's anchor, and moving an anchor that no longer serves."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from asv.console import log

from kernelwatch.asv_plugin import commits, session
from kernelwatch.asv_plugin.paired_history.visit import CommitInHistory
from kernelwatch.asv_plugin.workbench import installed_pair, require_a_build
from kernelwatch.config.project import find_config
from kernelwatch.formatting.terminal import printable
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.history.anchoring import (
    AnchoredRounds,
    Pairing,
    Ratios,
    as_its_anchor,
    as_new_anchor,
    as_origin,
    ratios_in,
)
from kernelwatch.history.neighbours import Neighbour
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError, NotComparableError
from kernelwatch.verdicts.evidence import Evidence

_BRIDGES, _MOST_TRIED = 2, 4  # measured commits through which a new anchor is linked
_NEAREST_PLAIN = 5  # commits, among which a series that has been plain so far gets its first anchor


class Anchors:
    def __init__(self, visit: CommitInHistory, found: dict[Case, Pairing]) -> None:
        """`found` is filled as the points are made, so that an interrupt keeps them."""
        self._visit, self._found = visit, found

    def pair(self, cases: Sequence[Case]) -> None:
        by_anchor: dict[str, dict[Case, Pairing]] = defaultdict(dict)
        for case in cases:
            nearest = next((point for _, point in self._visit.points_of(case)), None) or self._first(case)
            if nearest:
                by_anchor[nearest.anchor][case] = nearest
        if any(all(case not in each for each in by_anchor.values()) for case in cases):
            log.warning(printable(f"No new series starts while an anchor may be hidden: {self._damage()}"))
        for anchor, nearest_points in by_anchor.items():
            if anchor == self._visit.commit:
                self._found |= {case: as_its_anchor(point) for case, point in nearest_points.items()}
            elif lost := self._beside_anchor(anchor, nearest_points):
                self._move(nearest_points, lost)

    def _first(self, case: Case) -> Pairing | None:
        """A new case or version is its own anchor. A plain history goes on from its nearest commit."""
        version = self._visit.versions[case]
        timed = (each.result.commit for each in self._nearest() if each.has_time(case, version))
        if anchor := next(filter(self._exists, timed), None):
            return as_origin(anchor, version)
        return None if self._damage() else as_origin(self._visit.commit, version)

    def _nearest(self) -> Iterator[Neighbour]:
        return islice(
            (each for each in self._visit.neighbours if not self._is_own(each.path)), _NEAREST_PLAIN
        )

    def _damage(self) -> str | None:
        return next(filter(None, (each.damage for each in self._nearest())), None)

    def _beside_anchor(self, anchor: str, nearest: Mapping[Case, Pairing]) -> dict[Case, str]:
        """Returns the cases that the anchor cannot serve, each with the reason."""
        if not self._exists(anchor):
            return dict.fromkeys(nearest, f"the anchor {anchor[:10]} is no longer in the repository")
        log.info(f"Timing {_counted(nearest)} in turns with the anchor {anchor[:8]}")
        expected = {case: point.ratios for case, point in nearest.items()}
        evidence: dict[Case, Evidence] = {}
        try:
            self._measure(session.current().conf, anchor, list(nearest), expected, evidence)
        except NotComparableError as error:
            return dict.fromkeys(nearest, f"the anchor is lost: {error}")
        finally:
            rounds = AnchoredRounds(evidence, expected)
            for case, each in evidence.items():
                if each.is_comparable and not rounds.wants_more(case) and (ratios := ratios_in(each.pairs)):
                    anchors = as_its_anchor(nearest[case])
                    self._found[case] = replace(anchors, ratios=ratios, pairs=len(each.pairs), moved=None)
        lost = {}
        for case, each in evidence.items():
            theirs, own = each.obstacles
            if own:  # which is no reason to give up the anchor
                log.warning(
                    printable(f"{case.name} gets no ratio, since this commit did not run in turns: {own}")
                )
            elif theirs:
                lost[case] = f"the anchor {anchor[:10]} cannot run it: {theirs}"
        return lost

    def _move(self, nearest: Mapping[Case, Pairing], lost: Mapping[Case, str]) -> None:
        """This commit becomes the anchor. It is linked to the old one through points that are stored."""
        visit = self._visit
        # If the fault lies with this commit, the anchor stays.
        require_a_build(session.current().conf, visit.repo, visit.shared, visit.commit)
        ways = {case: dict(self._bridges_for(case, nearest[case])) for case in lost}
        bridges: dict[Case, list[tuple[Pairing, Ratios]]] = defaultdict(list)
        pairs: dict[Case, int] = defaultdict(int)
        # As in the gate, an earlier commit may run its own class, should the kernel's interface have changed.
        conf = copy.copy(session.current().conf)
        conf.kernelwatch_file = (session.current().config or find_config(Path.cwd())).resolve()
        for commit in dict.fromkeys(commit for each in ways.values() for commit in each):
            if cases := [case for case in lost if commit in ways[case] and len(bridges[case]) < _BRIDGES]:
                log.info(f"Linking a new anchor for {_counted(cases)} through {commit[:8]}")
                evidence: dict[Case, Evidence] = {}
                with suppress(NotComparableError):
                    self._measure(conf, commit, cases, None, evidence)
                for case, each in evidence.items():
                    if each.is_comparable and (ratios := ratios_in(each.pairs)):
                        bridges[case].append((ways[case][commit], ratios))
                        pairs[case] += len(each.pairs)
        own = self._visit.commit
        for case, why in lost.items():
            if bridges[case]:
                self._found[case] = as_new_anchor(own, bridges[case], pairs[case], why)
            else:
                self._found[case] = as_origin(own, self._visit.versions[case], why)
        for why in dict.fromkeys(lost.values()):
            moved = [case for case in lost if lost[case] == why]
            unlinked = [case for case in moved if not bridges[case]]
            start = f" No measured commit could link {_counted(unlinked)}, so a new series starts." * bool(
                unlinked
            )
            log.warning(printable(f"{own[:8]} is now the anchor of {_counted(moved)}, since {why}.{start}"))

    def _bridges_for(self, case: Case, nearest: Pairing) -> Iterator[tuple[str, Pairing]]:
        """The copies that earlier releases made of a point share its error."""
        sources = set[str]()
        for neighbour, point in self._visit.points_of(case):
            if point.anchor == nearest.anchor and not self._is_own(neighbour.path):
                commit = neighbour.result.commit
                if (source := point.same_as or commit) not in sources and self._exists(commit):
                    sources.add(source)
                    yield commit, point
            if len(sources) == _MOST_TRIED:
                return

    def _measure(
        self,
        conf: Any,
        base: str,
        cases: Sequence[Case],
        expected: Mapping[Case, Ratios] | None,
        evidence: dict[Case, Evidence],
    ) -> None:
        visit = self._visit
        rules = Rules(measures_all=session.current().settings.measure_all)
        try:
            with installed_pair(conf, visit.repo, visit.shared, base, visit.commit) as pair:
                catalogues = filter(None, (side.catalogue for side in pair.suites.sides))
                known = {name: case for each in catalogues for name, case in each.cases.items()}
                ours = {known[case.name]: case for case in cases if case.name in known}
                gate = Gate(pair.suites, list(ours), rules, pair.change)
                evidence |= {ours[case]: each for case, each in gate.evidence.items()}
                wanted = expected and {case: expected[ours[case]] for case in ours}
                log.flush()
                gate.observe(AnchoredRounds(gate.evidence, wanted))
        except NotComparableError:  # a side may be refused after its rounds, for what it read in them
            evidence.clear()
            raise

    def _is_own(self, result_file: Path) -> bool:
        return self._visit.commit.startswith(result_file.name.partition("-")[0])

    def _exists(self, commit: str) -> bool:
        with suppress(BadInputError):
            return bool(commit) and commits.resolve(self._visit.repo, commit) == commit
        return False


def _counted(cases: Sequence[Case] | Mapping[Case, Any]) -> str:
    return next(iter(cases)).name if len(cases) == 1 else f"{len(cases)} cases"
