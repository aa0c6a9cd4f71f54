"""The base of the sources whose benchmarks run under another harness, up to the call of its timer."""

import hashlib
import os
import sys
import traceback
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from kernelwatch.model.cases import SOURCE_KEY, Case, Catalogue
from kernelwatch.model.errors import Skip, one_line
from kernelwatch.model.existing_suites import ExistingSuites, Locator, SuiteEntry
from kernelwatch.model.measurements import Measurement, RunConditions
from kernelwatch.model.plan import Plan
from kernelwatch.model.reasons import ReasonCode, codes_of_foreign_error
from kernelwatch.worker.results.repeatability import Seeder, fill_new_memory
from kernelwatch.worker.seeding import FOR_A_SETUP
from kernelwatch.worker.sources import CaseSource
from kernelwatch.worker.sources.open_case import OpenCase
from kernelwatch.worker.sources.timed_calls.call import BenchmarkError, Stop, TimedCall
from kernelwatch.worker.sources.timed_calls.imports import BuildFinder
from kernelwatch.worker.sources.timed_calls.open_case import OpenTimedCall
from kernelwatch.worker.sources.timed_calls.reruns import PRESCRIBED_ROUNDS, RerunCase
from kernelwatch.worker.suite_package import SuitePackage

if TYPE_CHECKING:
    from kernelwatch.worker.results.capturer import Capturer

OurTimer = Callable[[TimedCall], Any]  # takes the place of the harness's, and returns the call's result
_Result = TypeVar("_Result")


class TimedCallSource(CaseSource):
    """A worker serves one test module or one script. Both sides seed alike, and so draw the same inputs."""

    forks_with_open_files = True

    def __init__(self, suite: SuitePackage, scratch: Path) -> None:
        super().__init__(suite, scratch)
        suites = ExistingSuites.from_environment()
        self.root = Path(suites.root)
        paths = (self.root / place for place in suites.places)
        self.suite_prefixes = tuple(f"{each}/" if each.is_dir() else str(each) for each in paths)
        self.finder = BuildFinder(self.root, suites.places)
        self.seeder = Seeder(self.suite_prefixes)
        os.chdir(self.root)
        os.environ["MPLBACKEND"] = "agg"  # or a plot would wait for its window to be closed
        sys.path[0] = str(self.root)  # as under `python -m`
        sys.dont_write_bytecode = sys.dont_write_bytecode or not sys.pycache_prefix
        self.finder.come_first()

    @abstractmethod
    def list_entry(self, entry: SuiteEntry) -> Catalogue:
        """What cannot be listed is in `Catalogue.unlisted`."""

    @abstractmethod
    def load(self, locator: Locator) -> object:
        """Imports the test's module, or what the script imports. A second call does nothing."""

    @abstractmethod
    def run(self, case: Case, timer: OurTimer) -> None:
        """Runs the benchmark, which calls `timer` once. Raises Skip or BenchmarkError, but never `Stop`."""

    def list_cases(self, modules: Sequence[ModuleType]) -> Catalogue:
        return Catalogue()  # none lies in asv's folder

    def import_harness(self) -> None:
        """The rest needs NumPy, which must not be imported before the suite has set its variables."""

    def import_case(self, case: Case) -> None:
        assert case.locator
        self.load(case.locator)
        if "numpy" in sys.modules:
            import_module("kernelwatch.worker.timers.waiter")

    def open(
        self, case: Case, plan: Plan, observers: Sequence[str], cache_dir: str | None
    ) -> OpenCase | Measurement:
        try:
            if PRESCRIBED_ROUNDS not in plan.fallbacks:
                return self._measure(OpenTimedCall(case, plan, observers))
            opened = RerunCase(case, plan, partial(self.at_the_timer, case))
            self._run_through(case, opened.run_all_rounds)
            return opened
        except BenchmarkError as error:
            return Measurement(case, "failed", str(error), error.codes)

    def prober(self, case: Case, outputs: Sequence[str], has_two_classes: bool) -> Measurement:
        def serve_probes(call: TimedCall) -> None:
            from kernelwatch.worker.probes.prober import Prober
            from kernelwatch.worker.sources.timed_calls.subject import CallSubject, ProbedCall

            self.serve(Prober(case, partial(CallSubject, ProbedCall(call, case)), has_two_classes))

        fill_new_memory(0)  # or an argument from `empty` would differ between the sides
        self.at_the_timer(case, serve_probes)
        return Measurement(case, "ok")

    def capturer(self, case: Case) -> "Capturer":
        from kernelwatch.worker.sources.timed_calls.capture import CallCapturer

        return CallCapturer(self, case)

    def at_the_timer(self, case: Case, work: Callable[[TimedCall], _Result]) -> _Result:
        """Does the work in the timer's place, and leaves the benchmark there."""
        results = []

        def work_and_stop(call: TimedCall) -> None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                results.append(work(call))
            raise Stop

        self._run_seeded(case, work_and_stop)
        if not results:
            raise BenchmarkError("it caught an error of the timed call")
        return results[0]

    def _measure(self, opened: OpenTimedCall) -> Measurement:
        single_calls: list[TimedCall] = []

        def take_samples(call: TimedCall) -> Any:
            if call.is_single:
                single_calls.append(call)
                raise Stop
            opened.begin(call)
            with warnings.catch_warnings():  # the suite's filters have judged the first call
                warnings.simplefilter("ignore")
                self.serve(opened)
            return opened.end()

        try:
            self._run_through(opened.case, take_samples)
            if not single_calls:
                return opened.close()
        except BenchmarkError:
            if not (opened.call and opened.call.rounds and hasattr(opened, "timer")):
                raise
        conditions = RunConditions(fallbacks=frozenset([PRESCRIBED_ROUNDS]))
        return Measurement(opened.case, "ok", codes=ReasonCode.NEEDS_FALLBACK, conditions=conditions)

    def _run_through(self, case: Case, timer: OurTimer) -> None:
        errors: list[BaseException] = []

        def noting_errors(call: TimedCall) -> Any:
            try:
                return timer(call)
            except BaseException as error:
                errors.append(error)
                raise

        self._run_seeded(case, noting_errors)
        if errors and not isinstance(
            errors[0], Stop
        ):  # as a script does for an implementation that lacks a size
            raise Skip(f"the benchmark catches an error of its timed call: {one_line(errors[0])}")

    def _run_seeded(self, case: Case, timer: OurTimer) -> None:
        calls = []

        def counted(call: TimedCall) -> Any:
            calls.append(call)
            self.seeder.stop_watching_imports()
            return timer(call)

        self.seeder.restart(FOR_A_SETUP)
        self.run(case, counted)
        if not calls:
            raise Skip("it ends without calling its timer")

    def failure_of(self, error: BaseException) -> BenchmarkError:
        """The error of a test or a script, with the last of the suite's lines that led to it."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [each for each in frames if each.filename.startswith(self.suite_prefixes)]
        place = f" at {os.path.relpath(lines[-1].filename, self.root)}:{lines[-1].lineno}" if lines else ""
        if not isinstance(error, AssertionError):
            return BenchmarkError(f"{one_line(error)}{place}", codes_of_foreign_error(one_line(error)))
        said = str(error).strip().partition("\n")[0] or (lines[-1].line if lines else "")
        return BenchmarkError(f"an assertion fails{place}: {said}", ReasonCode.NONE)


def catalogue_of(cases_with_code: Iterable[tuple[Case, str, str]]) -> Catalogue:
    """Takes each case with the code whose edit starts a new series, as in asv, and with its inline code."""
    catalogue = Catalogue()
    for case, code, inline in cases_with_code:
        assert case.locator
        locator = case.locator._replace(inline_code=hashlib.sha256(inline.encode()).hexdigest())
        catalogue.cases[case.name] = replace(case, locator=locator)
        catalogue.described[case.name] = {
            **{"name": case.name, "type": "time", "unit": case.unit, "params": [], "param_names": []},
            **{"code": code, "version": hashlib.sha256(code.encode()).hexdigest()},
            **{"rounds": 1, "repeat": 0, "number": 0, "sample_time": 0.01, "warmup_time": -1},
            SOURCE_KEY: case.source.folder,
        }
    return catalogue
