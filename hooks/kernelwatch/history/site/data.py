"""What the pages read. The first view needs only the overview; a history is loaded when it is shown.

The pages call a testbed on one branch a `line`, since it is drawn as one.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from kernelwatch.history.regressions.branch import BranchHistory
from kernelwatch.history.regressions.text import DescribedCause, doubts_in
from kernelwatch.history.series import CaseKey, History, Testbed, hardware_of
from kernelwatch.history.site.causes import cause_entry
from kernelwatch.history.site.series import columns_of, compiled_columns, latest_of, paired_values
from kernelwatch.history.site.shortening import commit_entry


class SiteData:
    def __init__(self, history: History, branches: Sequence[BranchHistory]) -> None:
        self._history, self._branches = history, branches
        infos = {key: info for branch in branches for key, info in branch.cases.items()}
        for key, by_commit in history.compiled.items():
            if any(commit in branch.positions for branch in branches for commit in by_commit):
                infos[key] = history.describe(key)
        self._cases = dict(sorted(infos.items(), key=lambda item: (item[1].name, item[0])))
        self._numbers = {key: number for number, key in enumerate(self._cases)}
        self._testbeds: list[dict[str, Any]] = []
        self._causes: list[dict[str, Any]] = []
        self._doubts: list[dict[str, Any]] = []
        self.commits: dict[str, dict[int, Any]] = {}
        self.histories: list[dict[str, Any]] = [{"series": [], "compiled": {}} for _ in self._cases]
        for branch in branches:
            self._add(branch)

    def overview(self) -> dict[str, Any]:
        return {
            "branches": [(branch.name, len(branch.commits)) for branch in self._branches],
            "cases": [asdict(info) | {"kernel": info.kernel} for info in self._cases.values()],
            "lines": self._testbeds,
            "causes": self._causes,
            "doubts": self._doubts,
            "damaged": len(self._history.damaged),
        }

    def _add(self, branch: BranchHistory) -> None:
        testbed_numbers = {
            testbed: len(self._testbeds) + number for number, testbed in enumerate(branch.series)
        }
        latest: dict[Testbed, dict[int, Any]] = defaultdict(dict)
        shown: set[int] = set()
        for (peers, key), stretches in branch.stretches.items():
            paired, number = paired_values(stretches), self._numbers[key]
            for testbed in peers:
                if points := branch.series[testbed].get(key):
                    columns = columns_of(branch, points, paired, self._cases[key].unit)
                    self.histories[number]["series"].append({"line": testbed_numbers[testbed]} | columns)
                    latest[testbed][number] = latest_of(branch, testbed, points)
                    shown.update(columns["x"])
        for key in self._numbers.keys() & self._history.compiled.keys():
            if columns := compiled_columns(branch, self._history.compiled[key]):
                self.histories[self._numbers[key]]["compiled"][branch.name] = columns
                shown.update(columns["x"])
        self.commits[branch.name] = {x: commit_entry(branch.commits[x]) for x in sorted(shown)}
        self._testbeds += [
            self._testbed_entry(branch, testbed) | {"latest": latest[testbed]} for testbed in branch.series
        ]

        def numbers_of(key: CaseKey, testbed: Testbed) -> tuple[int, int]:
            return self._numbers[key], testbed_numbers[testbed]

        self._causes += [cause_entry(DescribedCause(branch, cause), numbers_of) for cause in branch.causes]
        self._doubts += [
            each._asdict() | {"branch": branch.name, "commit": commit_entry(each.commit)}
            for each in doubts_in([branch])
        ]

    def _testbed_entry(self, branch: BranchHistory, testbed: Testbed) -> dict[str, Any]:
        machine, devices = self._history.machines[testbed], self._history.devices[testbed]
        return (
            testbed._asdict()
            | {key: str(machine.get(key) or "") for key in ("cpu", "num_cpu", "gpu", "gpu_arch")}
            | {"hardware": " ".join((*hardware_of(machine), testbed.environment))}
            | {"branch": branch.name, "newest": branch.newest[testbed]}
            | {"devices": {kind: each.model_dump() for kind, each in devices.items()}}
        )
