"""Running a plain benchmark for its results."""

from functools import partial
from pathlib import Path

from kernelwatch.model.cases import Case
from kernelwatch.model.results import Capture, Captures
from kernelwatch.worker.results.capturer import Capturer, folder_texts
from kernelwatch.worker.results.perturbation import Perturber
from kernelwatch.worker.results.repeatability import Seeder
from kernelwatch.worker.seeding import FOR_A_SETUP
from kernelwatch.worker.sources.plain.call_recorder import CallRecorder
from kernelwatch.worker.sources.plain.lazy_results import drains_iterators
from kernelwatch.worker.sources.plain.open_case import load_benchmark, set_up_benchmark, set_up_cache
from kernelwatch.worker.suite_package import SuitePackage

_OPT_OUT = "compares_results"
_SEED_OF_A_CACHE = FOR_A_SETUP - 1


class PlainCapturer(Capturer):
    def __init__(self, suite: SuitePackage, case: Case) -> None:
        self._suite_dir = suite.folder
        self._suite_folders = (f"{suite.folder}/", f"{suite.folder.resolve()}/")
        self._seeder = Seeder(self._suite_folders)
        self._cache_dirs: dict[str, str] = {}
        suite.preload(case.benchmark)
        super().__init__()

    def capture(self, case: Case, cache_dir: str | None, attempt: int, perturbs: bool) -> Captures | None:
        if case.cache_key and not cache_dir:
            if case.cache_key not in self._cache_dirs:
                self._cache_dirs[case.cache_key] = self._isolated(partial(self._set_up_cache, case))
            cache_dir = self._cache_dirs[case.cache_key]
        return super().capture(case, cache_dir, attempt, perturbs)

    def _set_up_cache(self, case: Case) -> str:
        self._seeder.restart(_SEED_OF_A_CACHE)
        return set_up_cache(self._suite_dir, case)

    def _run(self, case: Case, cache_dir: str | None, perturber: Perturber | None) -> Capture:
        self._seeder.restart(FOR_A_SETUP)
        benchmark = load_benchmark(self._suite_dir, case, cache_dir)
        choices = [getattr(each, _OPT_OUT) for each in benchmark._attr_sources if hasattr(each, _OPT_OUT)]
        if not all(choices[:1]) or type(benchmark).__name__ == "TimerawBenchmark":
            return Capture({})
        folders = folder_texts([self._suite_dir, Path.cwd()])
        set_up_benchmark(benchmark)
        try:
            recorder = CallRecorder(self._suite_folders, self._seeder, perturber)
            parameters = getattr(benchmark, "_build_params", lambda: benchmark._current_params)()
            call = partial(benchmark.func, *parameters)
            results = recorder.record(benchmark._attr_sources[0], call, drains_iterators(benchmark))
        finally:
            benchmark.do_teardown()
        return Capture(results, (*folders, *recorder.project.side_texts()))
