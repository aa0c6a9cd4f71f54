"""Stored results as one series for each case on each machine."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from kernelwatch.history.points import Conditions, Point, State
from kernelwatch.history.storage.details import Details, StoredCase, StoredDevice
from kernelwatch.history.storage.modes import mode_of, without_mode
from kernelwatch.history.storage.result_file import Params, ResultFile, ResultRow, cases_of, is_skip
from kernelwatch.model.cases import MARK, asv_name_of, error_series
from kernelwatch.model.ceilings import Roof
from kernelwatch.model.measurements import is_disturbed

CaseKey = tuple[str, Params]
KernelFigures = dict[str, dict[str, float]]  # by CUDA kernel and architecture, then by name


class Testbed(NamedTuple):
    """A machine and an environment. Times are compared only within one testbed."""

    machine: str
    environment: str


@dataclass
class CaseInfo:
    name: str
    unit: str
    is_retired: bool  # the suite no longer has it
    workload: str | None = None  # this and the rest only for a timing class
    device: str | None = None
    dtype: str | None = None
    size: str | None = None
    axes: dict[str, str] = field(default_factory=dict)

    @property
    def kernel(self) -> str:
        """The kernel's name, which the cases of all its sizes, dtypes and further axes share."""
        return f"{self.workload}, {self.device}" if self.device else re.split(r"[(\[]", self.name)[0]


def hardware_of(machine: Mapping[str, Any]) -> tuple[str, ...]:
    """A key for the hardware. Machines with the same key share their anchors, whatever they are called."""
    fields = ("cpu", "num_cpu", "gpu") if machine.get("cpu") else ("machine",)
    return tuple(str(machine.get(name)) for name in fields)


class History:
    def __init__(self, suite: Mapping[str, Any]) -> None:
        self.points: dict[tuple[Testbed, CaseKey], list[Point]] = defaultdict(list)
        self.machines: dict[Testbed, dict[str, Any]] = {}
        self.devices: dict[Testbed, dict[str, StoredDevice]] = defaultdict(dict)
        self.compiled: dict[CaseKey, dict[str, KernelFigures]] = defaultdict(dict)  # by commit
        # By commit: its shards, its runners and what is unfinished.
        self.progress: dict[str, list[tuple[Testbed, Details]]] = defaultdict(list)
        self.damaged: list[str] = []  # what is wrong with each file that could not be read
        self._suite = suite
        self._with_two_modes: set[Testbed] = set()
        self._software: dict[frozenset[tuple[str, str]], Mapping[str, str]] = {}
        self._current = {(name, case) for name, each in suite.items() for case in cases_of(each)}
        self._described: dict[CaseKey, StoredCase] = {}
        self._timing_methods = {
            name for name, each in suite.items() if each.get(MARK) and each.get("type") == "time"
        }
        self._shared: dict[Conditions, Conditions] = {}
        self._device_dates: dict[tuple[Testbed, str], float] = {}

    def add(self, result: ResultFile, details: Details, machine: dict[str, Any]) -> None:
        testbed = Testbed(result.machine, without_mode(result.header["env_name"]))
        if testbed.environment != result.header["env_name"]:
            self._with_two_modes.add(testbed)
        progress = Details(shards=details.shards, runners=details.runners, unfinished=details.unfinished)
        self.progress[result.commit].append((testbed, progress))
        software = self._software.setdefault(frozenset(details.software.items()), details.software)
        self.machines[testbed] = machine
        for kind, device in details.devices.items():
            if result.header["date"] >= self._device_dates.get((testbed, kind), 0):
                self.devices[testbed][kind], self._device_dates[testbed, kind] = device, result.header["date"]
        stored = {case.key: case for case in details.cases.values()}
        self._described |= stored
        self._timing_methods.update(name for name, _ in stored)
        error_rows = {error_series(name) for name in self._timing_methods}
        commit = result.commit
        for name, figures in details.compiled.items():  # which are the same on every machine
            if name in details.cases:
                self.compiled[details.cases[name].key][commit] = figures
            elif PurePath(name).suffix[1:].isalpha():  # a file, and not a case that an interrupt left out
                self.compiled[name, ()][commit] = figures
        for name, row in result.rows.items():
            if name in error_rows:
                continue
            errors = _values_of(result.rows.get(error_series(name)) if name in self._timing_methods else None)
            for position, (params, value) in enumerate(_values_of(row).items()):
                case = stored.get((name, params))
                if conditions := self._conditions((name, params), row, value, case, details):
                    metrics = {key: each.value for key, each in case.metrics.items()} if case else {}
                    time, error = _number(value), _number(errors.get(params))
                    pairing = details.paired.get(asv_name_of(name, params)) if details.paired else None
                    if pairing and (conditions.state != "ok" or pairing.version != conditions.version):
                        pairing = None
                    roof = _roof_of(case, details) if case else None
                    described = (metrics, testbed.machine, pairing, roof, software)
                    self.points[testbed, (name, params)].append(
                        Point(commit, time, error, conditions, row, position, *described)
                    )

    def separate_modes(self) -> None:
        """Moves each rarer mode to a testbed of its own, so that a series keeps one point per commit."""
        for testbed in self._with_two_modes:
            keys = [key for other, key in self.points if other == testbed and key[0] in self._timing_methods]
            points = [(key, each) for key in keys for each in self.points.pop((testbed, key))]
            counts = Counter(mode_of(each.conditions.version) for _, each in points)
            usual = max(sorted(counts), key=lambda mode: (counts[mode], mode == mode_of(None)), default=None)
            for key, point in points:
                other = testbed
                if (mode := mode_of(point.conditions.version)) != usual:
                    other = Testbed(testbed.machine, testbed.environment + mode)
                    self.machines[other], self.devices[other] = self.machines[testbed], self.devices[testbed]
                self.points[other, key].append(point)

    @cached_property
    def current(self) -> dict[str, CaseKey]:
        """The suite's cases by asv's names, without the series of their errors."""
        errors = {error_series(name) for name in self._timing_methods}
        return {asv_name_of(*key): key for key in self._current if key[0] not in errors}

    def describe(self, key: CaseKey) -> CaseInfo:
        name, params = key
        is_a_file = key in self.compiled and key not in self._described
        is_retired = key not in self._current and not is_a_file
        if stored := self._described.get(key):
            case = stored.case
            title = f"{case.title}_backward" if case.is_backward else case.title
            workload = case.workload if case.label else title
            axes = {axis.name: str(axis.value) for axis in case.axes}
            return CaseInfo(case.name, "seconds", is_retired, workload, *case.params, axes)
        is_time = name.rpartition(".")[2].startswith("time")
        unit = self._suite.get(name, {}).get("unit", "seconds" if is_time else "")
        return CaseInfo(asv_name_of(name, params), unit, is_retired)

    def _conditions(
        self, key: CaseKey, row: ResultRow, value: float | None, case: StoredCase | None, details: Details
    ) -> Conditions | None:
        """The point's conditions, or None for a case that the run left out, which asv stores as a skip."""
        state: State = "failed" if value is None else "skipped" if is_skip(value) else "ok"
        if case is None:
            name, remark = key[0], details.plain.get(asv_name_of(*key)) if details.plain else None
            # Without a remark, a plain case counts as skipped only if all of its benchmark's are.
            if (
                state == "skipped"
                and not remark
                and (name in self._timing_methods or not all(map(is_skip, row["result"])))
            ):
                return None
            state = "unexplained" if name in self._timing_methods and value is None else state
            conditions = Conditions(state, row.get("version"), is_disturbed=remark == "disturbed")
        elif state == "skipped" and case.status != "skipped":
            return None
        else:
            device = details.devices.get(case.params[0].partition("/")[0])
            conditions = Conditions(
                "wrong" if state == "failed" and case.status == "wrong" else state,
                row.get("version"),
                case.reason and f"{case.status}: {case.reason}",
                case.timer,
                device.driver if device else None,
                (*case.libraries.items(), ("system", case.os)),
                case.flops,
                case.bytes,
                case.epsilon,
                tuple(case.notes),
                is_disturbed(case.notes),
            )
        return self._shared.setdefault(conditions, conditions)


def _roof_of(case: StoredCase, details: Details) -> Roof | None:
    """The stored roof or, since the first release stored none, one computed from that run's ceilings."""
    if case.roof:
        return Roof(case.roof.seconds, case.roof.bound)
    device = details.devices.get(case.params[0].partition("/")[0])
    if not (device and device.ceilings and case.bytes is not None):
        return None
    return device.ceilings.ceilings.roof(case.flops or 0, case.bytes, case.params[1], case.cache == "cold")


def _values_of(row: ResultRow | None) -> dict[Params, float | None]:
    if row is None:
        return {}
    if row.get("result") is None:
        return dict.fromkeys(cases_of(row))
    return dict(zip(cases_of(row), row["result"], strict=True))


def _number(value: float | None) -> float | None:
    return None if value is None or value != value else float(value)
