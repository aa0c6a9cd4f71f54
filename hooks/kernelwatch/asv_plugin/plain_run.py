"""Plain benchmarks on asv's own runner, which would drop a benchmark's finished cases at an interrupt."""

import math
import os
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

from asv import runner, util

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.kept_results import KeptResults, keys_of
from kernelwatch.asv_plugin.patching import wrapped
from kernelwatch.measuring.hardware.load import LoadWatch, descendants_seconds
from kernelwatch.measuring.retakes import MOST_RETAKES
from kernelwatch.system.cache_folders import last_compilation
from kernelwatch.system.descendants import end_marked, marking

_MENDED_SCRIPT = Path(__file__).parents[1] / "worker/sources/plain/asv_runner_patches.py"


def run_plain(original: Any, benchmarks: Any, env: Any, results: KeptResults, how: dict[str, Any]) -> None:
    rounds_run: Counter[tuple[str, int]] = Counter()
    cache_dir = session.current().settings.cache_dir
    added: set[str] = set()
    latest: dict[int, Any] = {}  # the cases so far of the benchmark that is running

    def run_case(stock: Any, benchmark: Any, spawner: Any, index: int, **options: Any) -> Any:
        ((_, values),) = keys_of(benchmark["name"], benchmark["params"], [index]).values()
        options["extra_params"] = {**options["extra_params"], "kernelwatch_case": [values, index]}
        is_watched = benchmark["type"] == "time" and not how.get("quick")
        for attempts_left in reversed(range(1 + MOST_RETAKES)):
            load, before = LoadWatch(descendants_seconds), last_compilation(cache_dir)
            latest[index] = stock(benchmark, spawner, index, **options)
            if last_compilation(cache_dir) != before and not latest[index].errcode and not how.get("quick"):
                # It may time a first call, which at other commits finds its machine code there.
                load = LoadWatch(descendants_seconds)
                latest[index] = stock(benchmark, spawner, index, **options)
            if not (is_watched and not util.is_na(latest[index].result[0]) and load.was_busy()):
                break
            if not (attempts_left and results.tally.patience.wait_for_calm()):
                results.disturbed.add((benchmark["name"], values))
                break
        rounds_run[benchmark["name"], index] += 1
        if rounds_run[benchmark["name"], index] == _rounds_to_finish(benchmark, how):
            results.unfinished -= set(keys_of(benchmark["name"], benchmark["params"], [index]).values())
        return latest[index]

    def run_benchmark(stock: Any, benchmark: Any, *arguments: Any, **options: Any) -> Any:
        latest.clear()
        try:
            return stock(benchmark, *arguments, **options)
        except BaseException:
            if latest:
                appends = bool(how.get("append_samples")) or benchmark["name"] in added
                _add_part(results, benchmark, latest, bool(how.get("record_samples")), appends)
            raise
        finally:
            added.add(benchmark["name"])

    with (
        marking() as mark,
        patch.dict(os.environ, KERNELWATCH_ASV_SCRIPT=runner.BENCHMARK_RUN_SCRIPT),
        patch.object(runner, "BENCHMARK_RUN_SCRIPT", str(_MENDED_SCRIPT)),
        wrapped(runner, "_run_benchmark_single_param", run_case),
        wrapped(runner, "run_benchmark", run_benchmark),
    ):
        try:
            original(benchmarks, env, results=results, **how)
        finally:
            end_marked(mark)


def _rounds_to_finish(benchmark: dict[str, Any], how: dict[str, Any]) -> int | None:
    """asv counts rounds down, and takes one at a time when it interleaves commits."""
    if how.get("run_rounds"):
        return 1 if 1 in how["run_rounds"] else None
    return int((how.get("extra_params") or {}).get("rounds", benchmark.get("rounds", 1)))


def _add_part(results: Any, benchmark: Any, cases: dict[int, Any], records: bool, appends: bool) -> None:
    count = math.prod(map(len, benchmark["params"]))
    part = runner.BenchmarkResult([math.nan] * count, [None] * count, [None] * count, 0, "", None)
    for index, each in cases.items():
        for column in ("result", "samples", "number"):
            getattr(part, column)[index] = getattr(each, column)[0]
    results.add_result(
        benchmark, part, selected_idx=set(cases), record_samples=records, append_samples=appends
    )
