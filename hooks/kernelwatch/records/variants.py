"""The variants of each workload side by side: how much faster each is, and when that pays."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields

from kernelwatch.model.cases import axis_columns
from kernelwatch.model.errors import BadInputError
from kernelwatch.records.csv_reader import CsvRow
from kernelwatch.records.record import RECORD_COLUMNS, has_disturbed_time

_PLAINEST = "cpu/numpy"
# Each variant's baselines: what its user would otherwise have written. The first that was measured is used.
_NATURAL_BASELINES = {
    "cpu/numba": ("cpu/numba-array",),
    "sycl/dpex-array": ("cpu/numba-array", "sycl/dpnp"),
    "sycl/dpex-prange": ("cpu/numba", "sycl/dpnp"),
}


@dataclass(kw_only=True)
class VariantRow:
    """One variant of one workload. The fields, in order, are the columns of the CSV."""

    workload: str
    size: str
    dtype: str
    variant: str
    status: str
    median_ms: float | None = None
    baseline: str | None = None
    speedup: float | None = None
    first_call_ms: float | None = None
    transfer_ms: float | None = None
    speedup_with_transfer: float | None = None
    break_even_calls: int | None = None
    architecture: str | None = None
    reason: str | None = None
    format: int = 1
    disturbed: bool = False
    baseline_disturbed: bool = False
    notes: str | None = None
    axes: dict[str, str] = field(default_factory=dict)  # each further axis is a column of its own

    @property
    def problem(self) -> tuple[str, ...]:
        return self.workload, self.size, self.dtype, *(f"{name}={text}" for name, text in self.axes.items())

    def as_row(self) -> dict[str, object]:
        row = asdict(self)
        return row | axis_columns(row.pop("axes"), VARIANT_COLUMNS)


VARIANT_COLUMNS = tuple(each.name for each in fields(VariantRow) if each.name != "axes")


def compare_variants(rows: Iterable[CsvRow], baseline: str | None) -> list[VariantRow]:
    """Compares each variant with `baseline`, or else its natural one. A later row replaces an earlier one."""
    problems: dict[tuple[str, ...], dict[str, VariantRow]] = defaultdict(dict)
    for entry in (entry for row in rows for entry in _entries_of(row)):
        variants = problems[entry.problem]
        variants[entry.variant] = _row_to_keep(variants.get(entry.variant), entry)
    entries = [entry for variants in problems.values() for entry in variants.values()]
    measured = dict.fromkeys(entry.variant for entry in entries if entry.median_ms)
    if baseline and baseline not in measured:
        choices = ", ".join(measured) or "none"
        raise BadInputError(f"no time for the baseline {baseline!r}; choose from: {choices}")
    for entry in entries:
        wanted = (baseline,) if baseline else (*_NATURAL_BASELINES.get(entry.variant, ()), _PLAINEST)
        _relate(entry, wanted, problems[entry.problem])
    return entries


def _entries_of(row: CsvRow) -> Iterable[VariantRow]:
    """The entries of one CSV row: its forward pass, and any backward pass as a workload of its own."""

    def text(column: str) -> str:
        return str(row.get(column) or "")

    def number(column: str) -> float | None:
        return value if isinstance(value := row.get(column), float) else None

    kind, dtype, status = (text(column).casefold() for column in ("device", "dtype", "status"))
    size, variant = text("size"), text("variant")
    # The name also tells a class's timing methods apart.
    middle = re.escape(f"_{size}_{dtype}_{kind}_")
    usual_name = re.fullmatch(f"(.*){middle}(.*)", text("name"), flags=re.IGNORECASE | re.DOTALL)
    workload = usual_name[1] if usual_name else text("workload")
    passes = {workload: number("fwd_ms")}
    if number("bwd_ms"):
        passes[f"{workload} (backward)"] = number("bwd_ms")
    for name, median in passes.items():
        entry = VariantRow(workload=name, size=size, dtype=dtype, variant=f"{kind}/{variant}", status=status)
        entry.axes = _axes_in(usual_name[2].removeprefix(variant), row) if usual_name else {}
        entry.architecture, entry.reason = text("architecture") or None, text("reason") or None
        entry.notes = text("notes") or None
        if status == "ok" and median:
            entry.median_ms, entry.disturbed = median, has_disturbed_time(row)
            if name == workload:
                if (compile_ms := number("compile_ms")) is not None:
                    entry.first_call_ms = compile_ms + (number("host_ms") or median)
                # The harness copies a host's arrays too, but a program would use them where they are.
                entry.transfer_ms = 0.0 if kind == "cpu" else number("transfer_ms")
        yield entry


def _axes_in(ending: str, row: CsvRow) -> dict[str, str]:
    """The further axes, from a name's ending such as `_block128`, since a spreadsheet may reformat cells."""
    further = (column for column, cell in row.items() if cell is not None and column not in RECORD_COLUMNS)
    cells = {column.removeprefix("axis_"): str(row[column]) for column in further}
    # A value may hold another axis's name, as `x_major` holds `m`. Cells that spell the ending settle that.
    in_order = sorted(cells.items(), key=lambda item: ending.find("_{}{}".format(*item)))
    if "".join(f"_{name}{cell}" for name, cell in in_order) == ending:
        return dict(in_order)
    words = "|".join(map(re.escape, sorted(cells, key=len, reverse=True)))
    first, *parts = re.split(f"_({words})", ending, flags=re.IGNORECASE) if words else [ending]
    axes = dict(zip(parts[::2], parts[1::2], strict=True))
    if 2 * len(axes) < len(parts):  # a part would be lost, and two cases taken for one
        return {"other": ending[1:]}
    return ({"other": first[1:]} if first else {}) | axes


def _row_to_keep(earlier: VariantRow | None, later: VariantRow) -> VariantRow:
    if earlier is None or earlier.status == "skipped":
        return later
    if later.status == "skipped":
        return earlier
    if earlier.architecture and later.architecture and earlier.architecture != later.architecture:
        raise BadInputError(
            f"{' '.join(later.problem)} {later.variant} was measured on both {earlier.architecture} and "
            f"{later.architecture}; choose with --architecture"
        )
    return earlier if later.disturbed and earlier.median_ms and not earlier.disturbed else later


def _relate(entry: VariantRow, wanted: Iterable[str], variants: Mapping[str, VariantRow]) -> None:
    base = next((variants[name] for name in wanted if name in variants and variants[name].median_ms), None)
    if not (base and base.median_ms and entry.median_ms):
        return
    entry.baseline, entry.speedup = base.variant, base.median_ms / entry.median_ms
    entry.baseline_disturbed = base.disturbed
    if entry.transfer_ms is None or base.transfer_ms is None:
        return
    entry.speedup_with_transfer = (base.median_ms + base.transfer_ms) / (entry.median_ms + entry.transfer_ms)
    if entry.speedup > 1 and entry.first_call_ms is not None and base.first_call_ms is not None:
        behind = entry.first_call_ms + entry.transfer_ms - base.first_call_ms - base.transfer_ms
        entry.break_even_calls = 1 + max(0, math.ceil(behind / (base.median_ms - entry.median_ms)))
