"""Comparing records with the rows of an earlier run, by torch-harmonics' rules."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelwatch.config.default_suite import CaseShape, default_suite
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.records.csv_reader import CsvRow, read_rows
from kernelwatch.records.record import Record, has_disturbed_time


def short_architecture(architecture: str | None) -> str:
    return re.sub(r"^(NVIDIA|AMD|Intel) ", "", " ".join((architecture or "").split()), flags=re.IGNORECASE)


def row_key(name: object, architecture: object) -> tuple[str, str]:
    return str(name or "").casefold(), _architecture_key(architecture)


def _architecture_key(architecture: object) -> str:
    return short_architecture(str(architecture or "")).casefold()


def has_time(row: CsvRow) -> bool:
    return bool(row.get("fwd_ms") or row.get("bwd_ms"))


class Speedups(NamedTuple):
    forward: float | None
    backward: float | None


class Reference:
    def __init__(self, path: Path, architecture: str | None, tolerance: float) -> None:
        self.tolerance = tolerance
        self._architecture = architecture
        self._rows: dict[str | CaseShape, list[tuple[str, CsvRow]]] = {}
        rows = [row for row in read_rows(path) if has_time(row)]
        suite = default_suite()
        for row in rows:
            name, measured_on = row_key(row.get("name"), row.get("architecture"))
            self._rows.setdefault(name, []).append((measured_on, row))
            if suite and (shape := suite.shape_of(name)):
                self._rows.setdefault(shape, []).append((measured_on, row))
        self.architectures = sorted({short_architecture(str(row.get("architecture") or "")) for row in rows})
        known = [each.casefold() for each in self.architectures]
        if architecture and rows and "" not in known and _architecture_key(architecture) not in known:
            choices = ", ".join(self.architectures)
            raise BadInputError(f"{path} has no {architecture!r}; choose from: {choices}")

    def _row_for(self, record: Record) -> CsvRow:
        name, target = row_key(record.name, self._architecture or record.architecture)
        alike = self._rows.get(name, []) + self._rows.get((record.workload, record.size, record.dtype), [])
        return next((row for measured_on, row in alike if measured_on in ("", target)), {})

    def was_disturbed(self, record: Record) -> bool:
        return record.status == "ok" and has_disturbed_time(self._row_for(record))

    def speedups(self, record: Record) -> Speedups:
        row = self._row_for(record)
        return Speedups(_ratio(row.get("fwd_ms"), record.fwd_ms), _ratio(row.get("bwd_ms"), record.bwd_ms))

    def missing(self, records: Sequence[Record]) -> list[Record]:
        """The skipped records that had a time. Another machine's row counts only if the kernel is gone."""

        def had_time(record: Record) -> bool:
            name, this_machine = row_key(record.name, record.architecture)
            machines = {measured_on for measured_on, _ in self._rows.get(name, [])}
            if ReasonCode.NOT_IN_COMMIT in record.codes:
                return bool(machines & {"", this_machine, _architecture_key(self._architecture)})
            return bool(this_machine) and this_machine in machines

        return [record for record in records if record.status == "skipped" and had_time(record)]

    def without_case(self, records: Sequence[Record], known: Collection[str]) -> list[str]:
        """The rows that kernelwatch saved on these processors, and whose names are not `known`."""
        here = {_architecture_key(record.architecture) for record in records}
        names = {name.casefold() for name in (*known, *(record.name for record in records))}
        return [
            str(row["name"])
            for name, rows in self._rows.items()
            for measured_on, row in rows
            if isinstance(name, str) and name not in names and measured_on in here and row.get("workload")
        ]

    def is_regression(self, speedup: float | None) -> bool:
        return speedup is not None and speedup < 1 - self.tolerance

    def matched(self, records: Sequence[Record]) -> int:
        return sum(self.speedups(record) != Speedups(None, None) for record in records)

    def regressed(self, records: Sequence[Record]) -> int:
        return sum(any(map(self.is_regression, self.speedups(record))) for record in records)


def _ratio(earlier: object, now: float | None) -> float | None:
    return earlier / now if isinstance(earlier, float) and earlier and now else None
