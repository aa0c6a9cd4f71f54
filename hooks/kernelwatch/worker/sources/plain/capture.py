"""Running a plain benchmark for its results. It happens in a worker that takes no samples."""

import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.model.cases import Case
from kernelwatch.model.results import Capture, Captures, Perturbation
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.forking import can_fork, in_a_fork
from kernelwatch.worker.results.perturbation import Perturber
from kernelwatch.worker.results.repeatability import Seeder, fill_new_memory, limit_memory
from kernelwatch.worker.seeding import FOR_A_SETUP
from kernelwatch.worker.sources.plain.call_recorder import CallRecorder
from kernelwatch.worker.sources.plain.lazy_results import drains_iterators
from kernelwatch.worker.sources.plain.open_case import load_benchmark, set_up_benchmark, set_up_cache
from kernelwatch.worker.suite_package import SuitePackage

_OPT_OUT = "compares_results"
_SEED_OF_A_CACHE = FOR_A_SETUP - 1
_MOST_REPEATS, _SECONDS_OF_REPEATS = 16, 0.25
_FEWEST_SCATTERED, _MOST_SCATTERED = 2, 6


class PlainCapturer:
    """Serves the cases of one module. The worker must not have imported the suite yet."""

    def __init__(self, suite: SuitePackage, case: Case) -> None:
        self._suite_dir = suite.folder
        self._suite_folders = (f"{suite.folder}/", f"{suite.folder.resolve()}/")
        self._seeder = Seeder(self._suite_folders)
        self._cache_dirs: dict[str, str] = {}
        suite.preload(case.benchmark)
        if allowed := Options.from_environment().memory_bytes:
            limit_memory(allowed)
        self.forks = can_fork()  # otherwise the worker serves one case

    def capture(self, case: Case, cache_dir: str | None, attempt: int, perturbs: bool) -> Captures | None:
        """Runs the case once in attempt 0, and repeatedly in later ones. None if it is not to be compared."""
        if case.cache_key and not cache_dir:
            if case.cache_key not in self._cache_dirs:
                self._cache_dirs[case.cache_key] = self._isolated(partial(self._set_up_cache, case))
            cache_dir = self._cache_dirs[case.cache_key]

        def runs(perturbation: Perturbation | None, fewest: int, most: int) -> list[Capture]:
            captures: list[Capture] = []
            end = time.monotonic() + _SECONDS_OF_REPEATS
            while len(captures) < fewest or (len(captures) < most and time.monotonic() < end):
                seed = attempt * _MOST_REPEATS + len(captures)
                captures.append(self._isolated(partial(self._run, case, cache_dir, seed, perturbation)))
            return captures

        # Without a fork, a second run would start from the state that the first has left.
        captures = Captures(runs(None, 1, _MOST_REPEATS if attempt and self.forks else 1))
        if not captures.exact[0].results:
            return None
        if perturbs:
            with suppress(Exception):  # the benchmark may insist on its inputs
                captures.scattered = runs("scattered", _FEWEST_SCATTERED, _MOST_SCATTERED)
            with suppress(Exception):
                captures.upward = runs("upward", 1, 1)
        return captures

    def _isolated(self, work: Any) -> Any:
        def outcome() -> tuple[Any, str | None]:
            try:
                return work(), None
            except Exception as error:
                return None, repr(error)

        value, error = in_a_fork(outcome) if self.forks else outcome()
        if error:
            raise RuntimeError(error)
        return value

    def _set_up_cache(self, case: Case) -> str:
        self._seeder.restart(_SEED_OF_A_CACHE)
        return set_up_cache(self._suite_dir, case)

    def _run(
        self, case: Case, cache_dir: str | None, seed: int, perturbation: Perturbation | None
    ) -> Capture:
        self._seeder.restart(FOR_A_SETUP)
        benchmark = load_benchmark(self._suite_dir, case, cache_dir)
        choices = [getattr(each, _OPT_OUT) for each in benchmark._attr_sources if hasattr(each, _OPT_OUT)]
        if not all(choices[:1]) or type(benchmark).__name__ == "TimerawBenchmark":
            return Capture({})
        # Perturbed runs are measured against the first run of attempt 0 or 1, so all those are filled alike.
        fill_new_memory(0 if perturbation or seed <= _MOST_REPEATS else seed)
        folders = [self._suite_dir, Path(tempfile.gettempdir()), Path.cwd()]
        set_up_benchmark(benchmark)
        try:
            perturber = Perturber(perturbation, seed) if perturbation else None
            recorder = CallRecorder(self._suite_folders, self._seeder, perturber)
            parameters = getattr(benchmark, "_build_params", lambda: benchmark._current_params)()
            call = partial(benchmark.func, *parameters)
            results = recorder.record(benchmark._attr_sources[0], call, drains_iterators(benchmark))
        finally:
            benchmark.do_teardown()
        paths = [*folders, *map(Path.resolve, folders)]
        return Capture(results, (*map(str, paths), *recorder.project.side_texts()))
