"""Plain benchmarks on asv's own runner."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from asv import runner

from kernelwatch.asv_plugin.patches import Patch, Patches, patched
from kernelwatch.history.run import HistoryRun
from kernelwatch.history.storage.commit_results import StoredKey
from kernelwatch.history.storage.writer import Cell, ResultWriter, SampleStorage, keys_of
from kernelwatch.system.descendants import end_marked, marking

_PATCHED_SCRIPT = Path(__file__).parents[1] / "worker/sources/plain/asv_runner_patches.py"


def run_plain(
    run: HistoryRun, start: Callable[[], object], writer: ResultWriter, options: dict[str, Any]
) -> None:
    """`start` calls asv's `run_benchmarks`, with these options."""
    rounds_run: Counter[StoredKey] = Counter()
    with_a_row: set[str] = set()
    cells: dict[int, Cell] = {}  # the running benchmark's results so far

    def run_case(original: Any, benchmark: Any, spawner: Any, index: int, **arguments: Any) -> Any:
        key, attempts = keys_of(benchmark["name"], benchmark["params"], [index])[index], []
        arguments["extra_params"] = {**arguments["extra_params"], "kernelwatch_case": [key[1], index]}

        def attempt() -> Cell:
            attempts.append(result := original(benchmark, spawner, index, **arguments))
            cells[index] = Cell(result.result[0], result.samples[0], result.number[0])
            return cells[index]

        if options.get("quick"):
            attempt()
        elif run.measure_plain_case(attempt, is_time=benchmark["type"] == "time"):
            writer.disturbed.add(key)
        rounds_run[key] += 1
        if rounds_run[key] == _rounds_to_finish(benchmark, options):
            writer.unfinished.discard(key)
        return attempts[-1]

    def run_benchmark(original: Any, benchmark: Any, *args: Any, **kwargs: Any) -> Any:
        cells.clear()
        try:
            return original(benchmark, *args, **kwargs)
        except BaseException:
            if cells:
                samples = sample_storage(options)
                appends = samples.appends or benchmark["name"] in with_a_row
                writer.table.add_row(benchmark, cells, replace(samples, appends=appends))
            raise
        finally:
            with_a_row.add(benchmark["name"])

    patches: Patches = {
        Patch.RUN_SCRIPT: str(_PATCHED_SCRIPT),
        Patch.RUN_PLAIN_CASE: run_case,
        Patch.RUN_PLAIN_BENCHMARK: run_benchmark,
    }
    with (
        marking() as mark,
        patch.dict(os.environ, KERNELWATCH_ASV_SCRIPT=runner.BENCHMARK_RUN_SCRIPT),
        patched(patches),
    ):
        try:
            start()
        finally:
            end_marked(mark)


def sample_storage(options: dict[str, Any]) -> SampleStorage:
    return SampleStorage(bool(options.get("record_samples")), bool(options.get("append_samples")))


def is_last_round(options: dict[str, Any]) -> bool:
    """Whether this call includes round 1. asv counts rounds down, one per call if it interleaves commits."""
    return 1 in (options.get("run_rounds") or [1])


def _rounds_to_finish(benchmark: dict[str, Any], options: dict[str, Any]) -> int | None:
    if options.get("run_rounds"):
        return 1 if is_last_round(options) else None
    return int((options.get("extra_params") or {}).get("rounds", benchmark.get("rounds", 1)))
