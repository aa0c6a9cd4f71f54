"""A case of a plain asv benchmark. asv_runner applies its own rules for setup, teardown and timers."""

import math
import multiprocessing
import os
import pickle
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from numbers import Real
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from textwrap import dedent
from typing import Any

from asv_runner.discovery import get_benchmark_from_name

from kernelwatch.model.cases import Case
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.errors import Skip
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.profiles import CALL_COUNTS
from kernelwatch.model.timing import Timing
from kernelwatch.worker.observers import Overhead, metrics_of, watched
from kernelwatch.worker.profilers import ProfiledCall
from kernelwatch.worker.profilers.call_counts import calls_in_a_new_process
from kernelwatch.worker.sources.open_case import OpenCase, slowed
from kernelwatch.worker.sources.plain.asv_runner_patches import run_setup, select_case
from kernelwatch.worker.sources.plain.lazy_results import (
    finding_lazy_results,
    finish_lazy_functions,
    run_whole,
)
from kernelwatch.worker.timers.timer import CallTimer

_CACHE_FILE = "cache.pickle"
_STEADY_SECONDS = 0.1  # a call this long need not be timed twice
_ALIKE = 0.6  # calls with and without a setup are alike within this ratio, since caches get warmer


class OpenPlainCase(OpenCase):
    _profiled: ProfiledCall | None = None

    def __init__(
        self, suite_dir: Path, case: Case, plan: Plan, observers: Sequence[str], cache_dir: str | None
    ) -> None:
        self._benchmark = benchmark = load_benchmark(suite_dir, case, cache_dir)
        self._is_raw = type(benchmark).__name__ == "TimerawBenchmark"
        super().__init__(case, plan, observers, None)
        with watched(self._observers, "setup"):
            set_up_benchmark(benchmark)
        self.timer = _AsvTimer(benchmark)
        try:
            watched_code = str(suite_dir) if plan.checking.uses_reference else None
            with (
                finding_lazy_results(benchmark, watched_code) as self._unused,
                watched(self._observers, "first call"),
            ):
                self.timer.by_host(1)
            if plan.planted is not None:
                if self._is_raw:
                    raise Skip("no slowdown can be planted in a timeraw benchmark")
                benchmark.func = slowed(benchmark.func, lambda: None, plan.planted)
            if plan.observing.profilers:  # now, since it runs the setup again, which is no time for profiles
                with suppress(Skip):
                    self._profiled_call()
        except BaseException:
            benchmark.do_teardown()
            raise

    def close(self) -> Measurement:
        self._watch_a_warm_call()
        self._benchmark.do_teardown()
        metrics = metrics_of(self._observers, Overhead())
        return Measurement(self.case, "ok", check=CheckResult(unused_iterators=self._unused), metrics=metrics)

    def profile(self, profiler: str) -> object:
        benchmark = self._benchmark
        if profiler != CALL_COUNTS or not self._is_raw:
            return super().profile(profiler)
        code = benchmark.func(*benchmark._build_params())
        statement, setup = map(dedent, code if isinstance(code, tuple) else (code, ""))
        variables = os.environ | (getattr(benchmark, "_timeraw_env", None) or {})
        return calls_in_a_new_process(statement, setup, variables)

    def _profiled_call(self) -> ProfiledCall:
        """The call to profile. Its setup would dominate the profile, so it is left out if not needed."""
        benchmark = self._benchmark
        if self._is_raw:
            raise Skip("a timeraw benchmark runs in a process of its own")
        if self._profiled is None:
            call = partial(benchmark.func, *benchmark._build_params())
            self._profiled = ProfiledCall(call, preparations=[benchmark.redo_setup])
            fresh = self._profiled.run(0)[1]
            tries = 2 if fresh < _STEADY_SECONDS else 1
            fresh = min(fresh, self._profiled.run(0)[1]) if tries > 1 else fresh
            with suppress(Exception):
                again = min(ProfiledCall(call).run(0)[1] for _ in range(tries))
                if not benchmark.number and _ALIKE * fresh < again < fresh / _ALIKE:
                    self._profiled = ProfiledCall(call)
        return self._profiled


class _AsvTimer(CallTimer):
    ignores_events = True

    def __init__(self, benchmark: Any) -> None:
        self._benchmark, self.clock, self.prescribed_number = benchmark, CallTimer.clock, benchmark.number

    def throttling(self) -> None:
        """There is no device to ask."""

    def batch(self, wanted: int | None, call_seconds: float, sample_seconds: float) -> int:
        """The calls per sample. asv chooses, since it uses one if a setup must precede each call."""
        fixed = wanted or self.prescribed_number or int(call_seconds >= sample_seconds)
        return fixed or int(self._run(number=0, sample_time=sample_seconds)["number"])

    def by_host(self, number: int) -> float:
        return float(self._run(number=number)["samples"][0])

    def _run(self, **attributes: float) -> Any:
        vars(self._benchmark).update(attributes, repeat=1, min_run_count=1, warmup_time=0)
        return self._benchmark.do_run()


def set_up_cache(suite_dir: Path, case: Case) -> str:
    """Run setup_cache in a new folder, which its benchmarks then start in."""
    os.chdir(folder := mkdtemp())
    finish_lazy_functions(benchmark := get_benchmark_from_name(str(suite_dir), case.benchmark))
    Path(folder, _CACHE_FILE).write_bytes(pickle.dumps(benchmark.do_setup_cache()))
    return folder


def read_value(suite_dir: Path, case: Case, cache_dir: str | None) -> Measurement:
    """Measures one value with no sampling: for `track_`, `mem_`, `peakmem_`, and the time of a first call."""
    if case.style == "peak":
        # A process inherits the peak memory of the one that started it, but a fork starts from its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            value = pool.submit(_read_value, suite_dir, case, cache_dir).result()
    else:
        value = _read_value(suite_dir, case, cache_dir)
    return Measurement(case, "ok", timing=Timing(1, 0.0, [[value]]))


def _read_value(suite_dir: Path, case: Case, cache_dir: str | None) -> float:
    set_up_benchmark(benchmark := load_benchmark(suite_dir, case, cache_dir))
    try:
        value = run_whole(benchmark.do_run, benchmark)
    finally:
        benchmark.do_teardown()
    if isinstance(value, dict) and "samples" in value:
        value = median(value["samples"])
    if value is None:
        raise ValueError("the benchmark returned None")
    if not isinstance(value, Real) or math.isnan(value):
        raise Skip("its value is not a number")
    return float(value)


def load_benchmark(suite_dir: Path, case: Case, cache_dir: str | None) -> Any:
    os.chdir(cache_dir or mkdtemp())
    benchmark = get_benchmark_from_name(str(suite_dir), case.benchmark)
    select_case(benchmark, case.asv_params, case.index or 0)
    finish_lazy_functions(benchmark)
    if cache_dir and (cache := pickle.loads(Path(_CACHE_FILE).read_bytes())) is not None:
        # A matrix may pin asv_runner 0.2, which has no set_cache.
        getattr(benchmark, "set_cache", benchmark.insert_param)(cache)
    return benchmark


def set_up_benchmark(benchmark: Any) -> None:
    if run_setup(benchmark.do_setup):
        benchmark.do_teardown()
        raise Skip("skipped by its setup or by skip_params")
