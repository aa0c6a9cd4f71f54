"""What asv's result files have no room for, in a file beside each."""

import platform
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from kernelwatch.history.paired_ratios import Pairing
from kernelwatch.history.storage.result_file import Params
from kernelwatch.measuring.ceilings_cache import Amount, StoredCeilings
from kernelwatch.model.cases import Axis, AxisValue, Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.measurements import DEVICE_TIME, HOST_TIME, Measurement, Metric
from kernelwatch.model.shards import Shard
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.system.documents import read_versioned, reading
from kernelwatch.system.files import as_json

DETAILS_FORMAT = 1
SUFFIX = ".kernelwatch"  # asv takes every .json file in a machine's folder for a result

Part = Annotated[str, Field(pattern=r"^[1-9]\d*/[1-9]\d*$")]


class StoredRoof(BaseModel):
    seconds: Amount
    bound: str


class StoredDevice(BaseModel):
    name: str
    driver: str
    ceilings: StoredCeilings | None = None


class StoredMetric(BaseModel):
    value: Amount
    unit: str


class StoredCase(BaseModel):
    benchmark: str
    workload: str
    params: tuple[str, str, str]
    axes: dict[str, AxisValue] = {}
    asv_axes: list[str] = []  # their values as asv spells them
    label: str | None = None
    status: str
    reason: str | None = None
    timer: str | None = None
    epsilon: Amount = 0.0
    wall_seconds: Amount = 0.0
    flops: Amount | None = None
    bytes: Amount | None = None
    roof: StoredRoof | None = None
    cache: str = "warm"
    notes: list[str] = []
    libraries: dict[str, str] = {}
    os: str = ""
    metrics: dict[str, StoredMetric] = {}

    @property
    def key(self) -> tuple[str, Params]:
        """The benchmark's name and the parameters under which asv stores this case."""
        return self.benchmark, (*map(repr, self.params), *self.asv_axes)

    @property
    def case(self) -> Case:
        axes = tuple(map(Axis, self.axes, self.axes.values(), self.asv_axes))
        return Case(
            self.benchmark,
            None,
            self.workload,
            *self.params,
            label=self.label,
            axes=axes,
            source=TIMING_CLASSES,
        )


class Details(BaseModel):
    """The part of the file that kernelwatch reads back."""

    shards: list[Part] = []  # those that finished
    runners: list[Part] = []  # likewise
    devices: dict[str, StoredDevice] = {}
    cases: dict[str, StoredCase] = {}
    unfinished: list[str] = []  # by asv's names, the cases that still lack their time or their ratio
    compiled: dict[str, dict[str, dict[str, Amount]]] = {}  # by case or .cu file, by kernel, by figure
    paired: dict[str, Pairing] = {}  # by asv's name for the case
    plain: dict[str, Literal["skipped", "disturbed"]] = {}  # what asv's row cannot say of a plain case
    software: dict[str, str] = {}  # the versions of the system and of the environment's packages


class DetailsFile:
    def __init__(self, result_file: Path, is_new: bool = False) -> None:
        self.path = result_file.with_suffix(SUFFIX)
        self.data: dict[str, Any] = {"format": DETAILS_FORMAT, "shards": [], "devices": {}, "cases": {}}
        is_stored = not is_new and self.path.exists()
        self.update(
            **read_versioned(self.path, "a file of details", "format", DETAILS_FORMAT) if is_stored else {}
        )

    @property
    def is_empty(self) -> bool:
        return self.stored == Details()

    def update(self, /, **keys: object) -> None:
        self.data |= keys
        with reading(self.path):
            self.stored = Details.model_validate(self.data)

    def add_shards(self, shards: Iterable[Shard | str]) -> None:
        self.update(shards=sorted({*self.data["shards"], *map(str, shards)}))

    def add_runners(self, runners: Iterable[Shard | str]) -> None:
        if all_runners := {*self.stored.runners, *map(str, runners)}:
            self.update(runners=sorted(all_runners))

    def add(self, measurements: Iterable[Measurement], threads: int) -> None:
        method = {"os": platform.platform(), "threads": threads}
        for each in measurements:
            if device := each.conditions.device:
                ceilings = each.conditions.ceilings and asdict(each.conditions.ceilings)
                self.data["devices"][each.case.kind] = asdict(device) | {"ceilings": ceilings}
            self.data["cases"][each.case.name] = entry_for(each) | method
        self.update()

    def as_bytes(self) -> bytes:
        return as_json(self.data)


def unfinished_cases(result_file: Path) -> set[str]:
    with suppress(BadInputError):  # a damaged file is reported when the run reaches its commit
        return set(DetailsFile(result_file).stored.unfinished)
    return set()


def has_unfinished_cases(machine_folder: Path, commit: str) -> bool:
    """Whether the commit has unfinished cases on this machine, in any environment."""
    return any(map(unfinished_cases, machine_folder.glob(f"{commit[:8]}-*.json")))


def lost_jobs(files: Iterable[Details]) -> str | None:
    """Which shards or runners left no whole results, given the files of one commit."""
    by_runner = defaultdict[str, set[str]](set)
    for each in files:
        for runner in each.runners or (["1/1"] if each.shards else []):
            by_runner[runner].update(each.shards)
    for what, parts in [("runner", by_runner), *(("shard", each) for each in by_runner.values())]:
        # The number of parts may have changed between two attempts, and one complete attempt is enough.
        gaps = [Shard.missing(parts, count) for count in sorted({Shard.parse(each).count for each in parts})]
        if gaps and all(gaps):
            return f"{what} {gaps[0]}"
    return None


def entry_for(measurement: Measurement) -> dict[str, Any]:
    case, timing = measurement.case, measurement.timing
    clocks = {DEVICE_TIME: timing.device_time, HOST_TIME: timing.host_time} if timing else {}
    metrics = measurement.metrics | {name: Metric(each, "seconds") for name, each in clocks.items() if each}
    return {
        "benchmark": case.benchmark,
        "workload": case.workload,
        "params": case.params,
        "axes": case.further,
        "asv_axes": [axis.spelled for axis in case.axes],
        "label": case.label,
        "status": measurement.status,
        "reason": measurement.reason,
        "notes": measurement.notes,
        "output": measurement.output,
        "timer": measurement.timing and measurement.timing.timer,
        "epsilon": measurement.check.epsilon,
        "host_seconds": measurement.timing and measurement.timing.host_seconds,
        "compile_seconds": measurement.compile_seconds,
        "transfer_seconds": measurement.transfer_seconds,
        "wall_seconds": measurement.wall_seconds,
        "flops": measurement.cost and float(measurement.cost.flops),
        "bytes": measurement.cost and float(measurement.cost.bytes),
        "roof": measurement.roof and measurement.roof._asdict(),
        "libraries": measurement.conditions.libraries,
        "cache": measurement.conditions.cache,
        "metrics": {name: each._asdict() for name, each in metrics.items()},
    }
