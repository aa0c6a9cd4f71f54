"""Saving records in a CSV file that may already hold the rows of earlier runs."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from kernelwatch.records.csv_reader import CsvRow, read_rows
from kernelwatch.records.record import RECORD_COLUMNS, Record, has_disturbed_time
from kernelwatch.records.reference_rows import has_time, row_key
from kernelwatch.system.files import is_stream, write_csv
from kernelwatch.system.locks import locked

_TIMES_OF_A_PASS = ("fwd_ms", "device_ms", "issue_ms"), ("bwd_ms", "bwd_device_ms", "bwd_issue_ms")


def stored_rows(path: Path) -> list[CsvRow]:
    return read_rows(path) if path.is_file() and path.stat().st_size else []


def save_records_csv(path: Path, records: Sequence[Record], is_reference: bool) -> list[str]:
    """Replace the rows of these cases on these architectures, and keep the times of all others.

    A reference file takes only measured rows. Returns a message for each stored time kept over a new result.
    """
    fresh: dict[tuple[str, str], CsvRow] = {
        row_key(record.name, record.architecture): record.as_row()
        for record in records
        if record.status == "ok" or not is_reference
    }
    replaced = set(fresh)
    # Restores an axis's capitals.
    spelled = {column.casefold(): column for row in fresh.values() for column in row}
    names = {name for name, _ in fresh}
    failures = {
        row_key(each.name, each.architecture): each for each in records if is_reference and each.is_failure
    }
    rows, kept = [], []
    with nullcontext() if is_stream(path) else locked(path):
        for stored in stored_rows(path):
            row = {spelled.get(column, column): value for column, value in stored.items()}
            key = row_key(row.get("name"), row.get("architecture"))
            if key in failures and has_time(row):
                failure = f"{failures[key].name} is now {failures[key].status}"
                kept.append(
                    f"{failure}, but {path} keeps its earlier row: a reference takes only measured rows."
                )
            if key in fresh and _is_calmer(row, fresh[key]):
                kept.append(f"{fresh.pop(key)['name']} was disturbed, so {path} keeps its earlier time.")
                rows.append(row)
            elif key in fresh:
                rows.append(_after_rerun(row, fresh.pop(key)))
            elif key not in replaced and (has_time(row) or key[1] or key[0] not in names):
                rows.append(row)
        write_csv(path, RECORD_COLUMNS, [*rows, *fresh.values()])
    return kept


def _is_calmer(stored: CsvRow, fresh: CsvRow) -> bool:
    """Whether the stored row has comparable times, and only the fresh row was disturbed."""
    is_alike = all(stored.get(key) in (None, fresh[key]) for key in ("status", "cache"))
    has_both = all(stored.get(key) for key in ("fwd_ms", "bwd_ms") if fresh[key])
    return is_alike and has_both and has_disturbed_time(fresh) and not has_disturbed_time(stored)


def _after_rerun(stored: CsvRow, fresh: CsvRow) -> CsvRow:
    """The row to store. Only a new time or a wrong result replaces a time; only a new time clears `wrong`."""
    further_columns = {column: value for column, value in stored.items() if column not in RECORD_COLUMNS}
    was_wrong = str(stored.get("status")).casefold() == "wrong"
    if fresh["status"] == "ok":  # perhaps only the forward or the backward case ran
        not_rerun = (column for times in _TIMES_OF_A_PASS if not fresh[times[0]] for column in times)
        kept = {column: stored.get(column) for column in not_rerun}
        if has_time(kept):  # a time that stays keeps its doubts
            notes = (note for row in (fresh, stored) for note in str(row.get("notes") or "").split("; "))
            kept["notes"] = "; ".join(dict.fromkeys(filter(None, notes))) or None
        return further_columns | fresh | kept
    if fresh["status"] == "wrong" or not (has_time(stored) or was_wrong):
        return further_columns | fresh
    if fresh["status"] in ("failed", "timeout") and not was_wrong:
        return fresh | stored | {"status": fresh["status"], "reason": fresh["reason"]}
    return stored
