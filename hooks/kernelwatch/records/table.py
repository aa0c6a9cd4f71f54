"""Records as a table for the terminal."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from kernelwatch.formatting.numbers import significant
from kernelwatch.formatting.terminal import aligned
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.records.record import Record
from kernelwatch.records.reference_rows import Reference, short_architecture

_ABSENT = "n/a"
_Column = tuple[str, Callable[[Record], str]]


def records_as_table(
    records: Sequence[Record], reference: Reference | None, show_error: bool
) -> Iterator[str]:
    """The table, then what was skipped, what went wrong and what to know."""
    ran = [record for record in records if record.status != "skipped"]
    if ran:
        columns = _columns(ran, reference, show_error)
        rows: list[list[str]] = [[title for title, _ in columns]]
        for _, workload in groupby(ran, key=lambda record: record.workload):
            rows += [*([cell(record) for _, cell in columns] for record in workload), []]
        yield from aligned(rows, text_columns=2)
    yield from _remarks(records, reference)


def summary_of_records(records: Sequence[Record]) -> str:
    counts = Counter(record.status for record in records)
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def outputs_of_failures(measurements: Iterable[Measurement]) -> Iterator[str]:
    for each in measurements:
        if each.is_failure and each.output:
            yield from (f"--- output of {each.case.name}", *each.output.splitlines())


def skips_in(records: Sequence[Record]) -> Iterator[str]:
    for reason, count in Counter(record.reason for record in records if record.status == "skipped").items():
        yield f"{count} skipped: {reason}"


def failures_in(records: Sequence[Record]) -> Iterator[str]:
    return (f"{each.name}: {each.status}: {each.reason}" for each in records if each.is_failure)


def _remarks(records: Sequence[Record], reference: Reference | None) -> Iterator[str]:
    """A line for each reason to skip and for each note, however many cases have it, and for each failure."""
    yield from skips_in(records)
    noted = defaultdict(list)
    for record in records:
        noted[record.notes].append(record.name)
        if reference and reference.was_disturbed(record):
            noted["its time in the reference was disturbed"].append(record.name)
    for notes, (first, *more) in noted.items():
        if notes:
            yield f"{first} and {len(more)} more: {notes}" if more else f"{first}: {notes}"
    yield from failures_in(records)


def _columns(records: Sequence[Record], reference: Reference | None, show_error: bool) -> list[_Column]:
    columns: list[_Column] = [
        ("name", lambda record: record.name),
        ("architecture", lambda record: short_architecture(record.architecture)),
        ("fwd_ms", _forward),
    ]
    if any(record.bwd_ms for record in records):
        columns.append(("bwd_ms", lambda record: _figure(record.bwd_ms)))
    if any(record.device_ms and record.device_ms != record.fwd_ms for record in records):
        columns.append(("device_ms", lambda record: _figure(record.device_ms)))
    if any(record.bwd_device_ms and record.bwd_device_ms != record.bwd_ms for record in records):
        columns.append(("bwd_device_ms", lambda record: _figure(record.bwd_device_ms)))
    columns.append(("spread", lambda record: _formatted(record.spread, ".1%")))
    if show_error:
        columns.append(("ref_l_inf", lambda record: _formatted(record.ref_error, ".3e")))
    columns += [
        ("GFLOP/s", lambda record: _figure(record.gflops)),
        ("GB/s", lambda record: _figure(record.gb_per_s)),
        ("roofline", lambda record: _formatted(record.roofline_share, ".0%")),
        ("bound", lambda record: record.roofline_bound or _ABSENT),
        ("compile_ms", lambda record: _formatted(record.compile_ms, ".0f")),
        ("peak_mb", lambda record: _formatted(record.peak_memory_mb, ".0f")),
    ]
    if reference:
        columns.append(("fwd_spd", lambda record: _speedup(reference.speedups(record).forward, reference)))
        columns.append(("bwd_spd", lambda record: _speedup(reference.speedups(record).backward, reference)))
    return columns


def _forward(record: Record) -> str:
    if record.status != "ok":
        return record.status
    return "checked" if ReasonCode.INTERPRETED in record.codes else _figure(record.fwd_ms)


def _figure(value: float | None) -> str:
    return _ABSENT if value is None else significant(value)


def _formatted(value: float | None, style: str) -> str:
    return _ABSENT if value is None else format(value, style)


def _speedup(speedup: float | None, reference: Reference) -> str:
    if speedup is None:
        return _ABSENT
    return f"{speedup:.2f}x !" if reference.is_regression(speedup) else f"{speedup:.2f}x"
