"""A repository with invented results, in the files that `asv run` writes. The site's tests use it too."""

import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kernelwatch.history.paired_ratios import BY_HOST, ON_AVERAGE, Pairing
from kernelwatch.history.storage.details import DETAILS_FORMAT, SUFFIX, entry_for
from kernelwatch.history.storage.result_file import ASV_FORMAT, MACHINE_FILE, SUITE_FILE, ResultFile
from kernelwatch.model.cases import MARK, Case, error_series
from kernelwatch.model.ceilings import Cache, Ceilings
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.compiled import Figures
from kernelwatch.model.measurements import DEVICE_TIME, HOST_TIME, Measurement, Metric, RunConditions
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.system.files import write_json
from kernelwatch.system.git import git
from kernelwatch.verdicts.statistics import Estimate

PLUGINS = [".kernelwatch.asv_plugin"]
ENVIRONMENT = "virtualenv-py3.11"
_FIRST_DATE = 1_700_000_000


@dataclass(frozen=True)
class Reading:
    seconds: float = 1e-3
    error: float = 1e-7
    status: str = "ok"  # or `absent`, for a case that the run left out
    reason: str | None = None
    version: str = "1"
    timer: str = "host"
    clocks: tuple[float, float] | None = None  # the device's time and the host's
    driver: str = "1.0"
    ratio: float | None = None  # over the first commit, for a paired point
    notes: tuple[str, ...] = ()
    registers: int | None = None  # as compiled


Readings = Callable[[int, str, Case], Reading]  # by the commit's position, the machine and the case


@dataclass(frozen=True)
class Generated:
    folder: Path
    workloads: Sequence[str]
    params: Sequence[Sequence[str]]
    machines: Mapping[str, str]  # the GPU architecture, by name

    @property
    def results(self) -> Path:
        return self.folder / ".asv/results"

    def make(self, subjects: Sequence[str], readings: Readings) -> list[str]:
        """Returns the commits, oldest first."""
        commits = self._commit(subjects)
        self.configure()
        for machine in self.machines:
            write_json(self.results / machine / MACHINE_FILE, self._fields(machine) | {"version": 1})
        for position, machine in itertools.product(range(len(commits)), self.machines):
            by_case = {case: readings(position, machine, case) for case in self._cases()}
            if any(each.status != "absent" for each in by_case.values()):
                self._store(position, commits, machine, by_case)
                versions = {case.benchmark: each.version for case, each in reversed(by_case.items())}
        self._describe_suite(versions)
        return commits

    def configure(self, **settings: Any) -> None:
        config = {"version": 1, "project": "generated", "repo": ".", "branches": ["main"], "plugins": PLUGINS}
        folders = {"results_dir": ".asv/results", "html_dir": ".asv/html"}
        write_json(self.folder / "asv.conf.json", config | folders | settings)

    def _commit(self, subjects: Sequence[str]) -> list[str]:
        self.folder.mkdir(parents=True, exist_ok=True)
        git(self.folder, "init", "--initial-branch=main")
        stream = "".join(
            f"commit refs/heads/main\ncommitter test <test@example.invalid> {_date(position)} +0000\n"
            f"data {len(subject.encode())}\n{subject}\n"
            for position, subject in enumerate(subjects)
        )
        git(self.folder, "fast-import", "--quiet", feed=stream)
        return git(self.folder, "rev-list", "--reverse", "main").split()

    def _cases(self) -> list[Case]:
        return [
            Case(
                f"suite.{workload.title()}.time_forward",
                index,
                workload,
                device,
                dtype,
                size,
                source=TIMING_CLASSES,
            )
            for workload in self.workloads
            for index, (device, dtype, size) in enumerate(itertools.product(*self.params))
        ]

    def _fields(self, machine: str) -> dict[str, Any]:
        architecture = self.machines[machine]
        gpu = "none" if architecture == "none" else f"GPU of {architecture}"
        return {"machine": machine, "cpu": "Some CPU", "num_cpu": "2", "gpu": gpu, "gpu_arch": architecture}

    def _store(
        self, position: int, commits: Sequence[str], machine: str, by_case: Mapping[Case, Reading]
    ) -> None:
        commit, rows = commits[position], {}
        for name, group in itertools.groupby(by_case, key=lambda case: case.benchmark):
            readings = [by_case[case] for case in group]
            common = {
                "params": self._reprs(),
                "version": readings[0].version,
                "started_at": 1000 * _date(position),
            }
            rows[name] = common | {
                "result": [_stored(each, each.seconds) for each in readings],
                "duration": 1.0,
            }
            for column, factor in {"ci_99_a": 0.98, "ci_99_b": 1.02, "q_25": 0.97, "q_75": 1.04}.items():
                rows[name][f"stats_{column}"] = [
                    float(f"{factor * each.seconds:.5g}") if each.status == "ok" else None
                    for each in readings
                ]
            rows[error_series(name)] = common | {"result": [_stored(each, each.error) for each in readings]}
        header = {
            "commit_hash": commit,
            "env_name": ENVIRONMENT,
            "date": 1000 * _date(position),
            "params": self._fields(machine) | {"python": "3.11"},
            "python": "3.11",
            "requirements": {},
            "version": ASV_FORMAT,
        }
        path = self.results / machine / f"{commit[:8]}-{ENVIRONMENT}.json"
        ResultFile(path, header, rows).save(self.results)
        ceilings = asdict(Ceilings(2e10, {"float32": 2e11, "float64": 1e11}, [Cache("L2", 1e6, 1e11)]))
        devices = {
            case.kind: {"name": f"{case.kind} device", "driver": each.driver, "ceilings": ceilings}
            for case, each in by_case.items()
        }
        cases = {case.name: _entry(case, each) for case, each in by_case.items() if each.status != "absent"}
        paired = {case.asv_name: _pairing(each, commits[0]) for case, each in by_case.items() if each.ratio}
        compiled = {case.name: _compiled(each.registers) for case, each in by_case.items() if each.registers}
        details = {
            "format": DETAILS_FORMAT,
            "devices": devices,
            "cases": cases,
            "paired": paired,
            "compiled": compiled,
        }
        path.with_suffix(SUFFIX).write_text(json.dumps(details, indent=2))

    def _describe_suite(self, versions: Mapping[str, str]) -> None:
        suite: dict[str, Any] = {"version": ASV_FORMAT}
        for name, version in versions.items():
            common = {
                "params": self._reprs(),
                "param_names": ["device", "dtype", "size"],
                "code": "",
                MARK: True,
            }
            for each, kind, unit in (
                (name, "time", "seconds"),
                (error_series(name), "track", "relative error"),
            ):
                suite[each] = common | {"name": each, "type": kind, "unit": unit, "version": version}
        write_json(self.results / SUITE_FILE, suite)

    def _reprs(self) -> list[list[str]]:
        return [[repr(value) for value in values] for values in self.params]


def _date(position: int) -> int:
    return _FIRST_DATE + 20_000 * position


def _stored(reading: Reading, value: float) -> float | None:
    return {"ok": value, "skipped": math.nan, "absent": math.nan}.get(reading.status)


def _pairing(reading: Reading, anchor: str) -> dict[str, Any]:
    ratios = dict.fromkeys((BY_HOST, ON_AVERAGE), Estimate.of(math.log(reading.ratio or 1), 0.005))
    return asdict(Pairing(version=reading.version, anchor=anchor, origin=anchor, ratios=ratios, pairs=3))


def _compiled(registers: int) -> dict[str, Any]:
    return {"kernel for sm_90": Figures(registers, 0, 0, 4096, min(1, 32 / registers), 256, 0, 0)._asdict()}


def _entry(case: Case, reading: Reading) -> dict[str, Any]:
    epsilon = 2.0 ** (-23 if case.dtype == "float32" else -52)
    measurement = Measurement(
        case,
        "ok",
        reading.reason,
        wall_seconds=1.0,
        check=CheckResult(epsilon=epsilon),
        conditions=RunConditions(libraries={"numpy": "2.4.6"}),
    )
    for name, seconds in zip((DEVICE_TIME, HOST_TIME), reading.clocks or (), strict=False):
        measurement.metrics[name] = Metric(seconds, "seconds")
    entry = entry_for(measurement) | {"status": reading.status, "os": "Linux", "notes": reading.notes}
    elements = math.prod(map(int, case.size.split("x")))
    work = {"timer": reading.timer, "flops": 2.0 * elements * len(case.workload), "bytes": 12.0 * elements}
    return entry | (work if reading.status == "ok" else {})
