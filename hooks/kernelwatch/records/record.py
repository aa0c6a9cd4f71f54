"""A record is one row of a table or file: a case, together with its backward twin if it has one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from kernelwatch.model.cases import AxisValue, axis_columns
from kernelwatch.model.ceilings import BEATEN_FROM
from kernelwatch.model.measurements import (
    FIRST_CALL,
    PEAK_DEVICE_MEMORY,
    PEAK_MEMORY,
    Measurement,
    is_disturbed,
)
from kernelwatch.model.reasons import ReasonCode

RECORD_FORMAT = 1
_WORST_FIRST = ("wrong", "failed", "timeout", "ok", "skipped")
_ABOVE_THE_ROOF = "faster than the device's measured {} allows: does cost() count work that is not done?"


@dataclass(kw_only=True)
class Record:
    """The fields, in order, are the keys of the files. The first seven are those of torch-harmonics."""

    name: str
    architecture: str | None = None
    device: str | None
    dtype: str
    fwd_ms: float | None = None
    bwd_ms: float | None = None
    ref_error: float | None = None
    workload: str
    variant: str | None
    size: str
    status: str
    reason: str | None = None
    gflops: float | None = None
    gb_per_s: float | None = None
    roofline_share: float | None = None
    spread: float | None = None
    samples: int | None = None
    timer: str | None = None
    host_ms: float | None = None
    compile_ms: float | None = None
    transfer_ms: float | None = None
    cache: str | None = None
    compute_units: int | None = None
    notes: str | None = None
    format: int = RECORD_FORMAT
    first_call_ms: float | None = None
    peak_memory_mb: float | None = None
    peak_device_memory_mb: float | None = None
    libraries: str | None = None  # their versions, and settings such as TF32
    roofline_bound: str | None = None  # arithmetic, memory or a cache
    device_ms: float | None = None
    issue_ms: float | None = None
    bwd_device_ms: float | None = None
    bwd_issue_ms: float | None = None
    axes: dict[str, AxisValue] = field(default_factory=dict)  # each further axis is a key of its own
    codes: ReasonCode = ReasonCode.NONE  # of the reason; they are not stored

    @property
    def is_failure(self) -> bool:
        return self.status in ("wrong", "failed", "timeout")

    def as_row(self) -> dict[str, Any]:
        row = {column: getattr(self, column) for column in RECORD_COLUMNS}
        return row | axis_columns(self.axes, RECORD_COLUMNS)


RECORD_COLUMNS = tuple(each.name for each in fields(Record) if each.name not in ("axes", "codes"))
NUMBER_COLUMNS = tuple(each.name for each in fields(Record) if each.type == float | None)


def has_disturbed_time(row: Mapping[str, object]) -> bool:
    return is_disturbed(str(row.get("notes") or "").split("; "))


def make_records(measurements: Iterable[Measurement]) -> list[Record]:
    twins: dict[str, list[Measurement]] = defaultdict(list)
    for each in measurements:
        twins[each.case.record_name].append(each)
    records = []
    for group in twins.values():
        group.sort(key=lambda twin: twin.case.is_backward)
        records.append(record := _record_of(group))
        if record.status == "ok":
            record.cache = group[0].conditions.cache
            _add_times(record, group)
            _add_rates(record, group[0])
    return records


def _record_of(twins: Sequence[Measurement]) -> Record:
    case, device = twins[0].case, twins[0].conditions.device
    worst = min(twins, key=lambda each: _WORST_FIRST.index(each.status))
    return Record(
        name=case.record_name,
        architecture=device.architecture if device else None,
        device=case.kind,
        dtype=case.dtype,
        ref_error=max((each.check.error for each in twins if each.check.error is not None), default=None),
        workload=case.workload,
        variant=case.variant,
        size=case.size,
        status=worst.status,
        reason=worst.reason,
        codes=worst.codes,
        compute_units=device.compute_units if device else None,
        notes="; ".join(dict.fromkeys(note for each in twins for note in each.notes)) or None,
        libraries="; ".join(f"{name}={value}" for name, value in twins[0].conditions.libraries.items())
        or None,
        axes=case.further,
    )


def _add_times(record: Record, twins: Sequence[Measurement]) -> None:
    # Whichever twin runs first compiles what they share.
    record.compile_ms = 1e3 * sum(each.compile_seconds or 0.0 for each in twins)
    for each in twins:
        if each.timing:
            seconds = each.timing.median, each.timing.device_time, each.timing.host_time
            times_ms = [value and 1e3 * value for value in seconds]
            if each.case.is_backward:
                record.bwd_ms, record.bwd_device_ms, record.bwd_issue_ms = times_ms
            else:
                record.fwd_ms, record.device_ms, record.issue_ms = times_ms
    record.first_call_ms, record.peak_memory_mb, record.peak_device_memory_mb = (
        max((each.metrics[name].value / unit for each in twins if name in each.metrics), default=None)
        for name, unit in ((FIRST_CALL, 1e-3), (PEAK_MEMORY, 1e6), (PEAK_DEVICE_MEMORY, 1e6))
    )


def _add_rates(record: Record, forward: Measurement) -> None:
    timing, cost = forward.timing, forward.cost
    if not timing:
        return
    record.spread, record.samples, record.timer = timing.spread, len(timing.samples), timing.timer
    record.host_ms, record.transfer_ms = 1e3 * timing.host_seconds, 1e3 * (forward.transfer_seconds or 0.0)
    if not cost:
        return
    record.gflops = float(cost.flops) / timing.median / 1e9 or None
    record.gb_per_s = float(cost.bytes) / timing.median / 1e9 or None
    if not (roof := forward.roof):
        return
    if roof.seconds > BEATEN_FROM * timing.median:
        record.notes = "; ".join(filter(None, [record.notes, _ABOVE_THE_ROOF.format(roof.bound)]))
    else:
        record.roofline_share, record.roofline_bound = roof.seconds / timing.median, roof.bound
