"""Joining two rows of one benchmark, so that nothing measured is lost and no wrong answer is hidden."""

import itertools
import math
from collections.abc import Collection
from typing import Any

from kernelwatch.history.storage.result_file import PER_CASE, Params, ResultRow, cases_of, is_skip

# Of two results of one case, the one that ranks higher here is kept. Of two that rank alike, the later is.
_SKIP, _NOT_BUILT, _FAILURE, _OUTCOME = range(4)
_Cells = dict[Params, dict[str, Any]]


def join_rows(
    earlier: ResultRow,
    later: ResultRow,
    was_wrong: Collection[Params] = (),
    is_wrong: Collection[Params] = (),
    newly_disturbed: Collection[Params] = (),
) -> tuple[ResultRow, set[Params]]:
    """The joined row, and the cases that it has from the later one. asv stores a wrong case as a failure."""
    before, now = _ranks(earlier, was_wrong), _ranks(later, is_wrong)
    if earlier.get("version") != later.get("version") or len(earlier["params"]) != len(later["params"]):
        # asv has room for one version.
        return (later, set(now)) if max(now.values(), default=_SKIP) >= _FAILURE else (earlier, set())
    old, new = cells_of(earlier), cells_of(later)
    taken = {case for case, rank in now.items() if rank >= before.get(case, _SKIP)}
    taken -= {case for case in newly_disturbed if _would_replace(old.get(case, {}), new.get(case, {}))}
    if not taken:
        return earlier, taken
    axes = zip(later["params"], earlier["params"], strict=True)
    params = [list(dict.fromkeys(new_values + old_values)) for new_values, old_values in axes]
    row = earlier | {key: value for key, value in later.items() if value is not None} | {"params": params}
    return _with_cells(row, old | {case: new[case] for case in taken}), taken


def only(row: ResultRow, cases: Collection[Params]) -> ResultRow:
    """A copy of the row in which all but these cases are marked as skipped."""
    return _with_cells(row, {case: cell for case, cell in cells_of(row).items() if case in cases})


def values_of(row: ResultRow) -> dict[Params, Any]:
    return {case: cell.get("result") for case, cell in cells_of(row).items()}


def cells_of(row: ResultRow) -> _Cells:
    return {
        case: {column: row[column][index] for column in PER_CASE if row.get(column)}
        for index, case in enumerate(cases_of(row))
    }


def _would_replace(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether both have a time, and the new one does not include the old one's samples."""
    samples = old.get("samples")
    is_appended = bool(samples) and (new.get("samples") or [])[: len(samples or ())] == samples
    return not is_appended and all(each.get("result") and not is_skip(each["result"]) for each in (old, new))


def _with_cells(row: ResultRow, cells: _Cells) -> ResultRow:
    ordered = [cells.get(case, {"result": math.nan}) for case in itertools.product(*row["params"])]
    columns = {column: [cell.get(column) for cell in ordered] for column in PER_CASE}
    return row | {key: each if each.count(None) < len(each) else None for key, each in columns.items()}


def _ranks(row: ResultRow, wrong: Collection[Params]) -> dict[Params, int]:
    """Each case's rank. A failed build ranks low, since it marks every case, another shard's too."""
    failure = _NOT_BUILT if row.get("result") is None and row.get("duration") is None else _FAILURE
    return {
        case: _SKIP if is_skip(value) else failure if value is None and case not in wrong else _OUTCOME
        for case, value in values_of(row).items()
    }
