"""Putting measurements into asv's results, where None is a failure and NaN a skip."""

import math
from collections.abc import Sequence
from typing import Any

from asv.runner import BenchmarkResult

from kernelwatch.model.measurements import Measurement


def add_row(results: Any, benchmark: dict[str, Any], found: Sequence[Measurement], **samples: bool) -> None:
    """Store a timing method's times, or its error series' errors. A case that is not listed has no place."""
    count, is_time = math.prod(map(len, benchmark["params"])), benchmark["type"] == "time"
    values: list[float | None] = [math.nan] * count
    timings: list[list[float] | None] = [None] * count
    numbers: list[int | None] = [None] * count
    by_index = {each.case.index: each for each in found if each.case.index is not None}
    for index, each in by_index.items():
        if is_time and (timing := each.timing):
            values[index], timings[index], numbers[index] = timing.median, timing.samples, timing.number
        elif each.is_failure or (not is_time and each.check.error is not None):
            values[index] = None if is_time else each.check.error
    failed = any(each.is_failure for each in found)
    row = BenchmarkResult(values, timings, numbers, errcode=int(failed), stderr="", profile=None)
    duration = sum(each.wall_seconds for each in found) if is_time else 0.0
    results.add_result(benchmark, row, duration=duration, selected_idx=set(by_index), **samples)
