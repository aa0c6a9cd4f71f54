"""What a worker can be asked to do. Some imports are local: a plain suite's environment may lack NumPy."""

import gc
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.compiled import Recording
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.errors import Skip, one_line
from kernelwatch.model.existing_suites import SuiteEntry
from kernelwatch.model.measurements import AT_IMPORT, Measurement, Metric
from kernelwatch.model.plan import Plan
from kernelwatch.model.probes import Judgement, Probe, ProbeRun, ProbeSurvey
from kernelwatch.model.process_state import TUNING_LIBRARIES, ProcessState
from kernelwatch.model.profiles import ProfilerFailure
from kernelwatch.model.results import Captures
from kernelwatch.model.timing import Timing
from kernelwatch.model.traces import Trace
from kernelwatch.model.worker_options import Options
from kernelwatch.worker import devices
from kernelwatch.worker.forking import can_fork, open_descriptors
from kernelwatch.worker.gpu_use import finish_queued_work, only_numba_compiles, takes_the_gpu
from kernelwatch.worker.observers import Overhead, metrics_of, observers_named, watched
from kernelwatch.worker.results.repeatability import fill_allocations_with
from kernelwatch.worker.sources import source_in
from kernelwatch.worker.sources.open_case import OpenCase
from kernelwatch.worker.suite_package import SuitePackage
from kernelwatch.worker.timers import sampler
from kernelwatch.worker.timers.compilations import eager_fallbacks
from kernelwatch.worker.timers.pinning import Pinning
from kernelwatch.worker.tracing import tracing

if TYPE_CHECKING:
    from kernelwatch.worker.probes.prober import Prober

Request = tuple[str, tuple[object, ...]]  # a task, and its arguments

_DEVICE_MODULES = {"cuda": "kernelwatch.worker.devices.cuda", "opencl": "kernelwatch.worker.devices.opencl"}
_ALLOCATIONS_A_COLLECTION = 100_000  # at Python's usual 700, collecting garbage slows Numba's compiler


class Tasks:
    """The tasks of a worker, one per public method. From `load` on, they are one case's steps, in order."""

    def __init__(
        self, suite_dir: Path, scratch: Path, exchange: Callable[[object], Request] | None = None
    ) -> None:
        """`exchange` answers the present task, and returns the next."""
        self._exchange, self._tracing = exchange, ExitStack()
        self._suite, self._pinning = SuitePackage(suite_dir), Pinning()
        self._source_in = cache(lambda folder: source_in(folder, self._suite, scratch, self._serve))
        self._open_case: OpenCase
        self._prober: Prober
        self._import_metrics: dict[str, Metric] = {}
        self._trace = Trace()  # what ran since the last case ended; a fork inherits the trace of the imports
        self._traced_folders: Sequence[str] = ()
        self._descriptors_at_start = open_descriptors()
        self.forks_cases = False

    def catalogue(self, source_folders: Sequence[str]) -> Catalogue:
        catalogue = Catalogue()

        def note_broken(module: str, error: BaseException) -> None:
            traceback.print_exception(error)
            catalogue.broken[module.partition(".")[2]] = one_line(error)

        modules = list(self._suite.modules(on_error=note_broken))
        for folder in source_folders:
            catalogue.add(self._source_in(folder).list_cases(modules))
        return catalogue

    def list_entry(self, source_folder: str, entry: SuiteEntry) -> Catalogue:
        """Lists the tests under a path, or a script's timer calls. The worker is of no use afterwards."""
        source: Any = self._source_in(source_folder)
        catalogue: Catalogue = source.list_entry(entry)
        return catalogue

    def locate(self, modules: list[str]) -> dict[str, str]:
        """Where each of these modules would be imported from."""
        places = {}
        for name in modules:
            with suppress(ValueError, ImportError):  # a module that has replaced itself has no spec
                if spec := find_spec(name):
                    places[name] = str(next(iter(spec.submodule_search_locations or [spec.origin or ""])))
        return places

    def describe(self, place: str) -> DeviceDescription | str:
        """The device, or why there is none."""
        try:
            return devices.open_device(*place.split("/")).description
        except Skip as absence:
            return str(absence)

    def missing_variants(self, kind: str) -> dict[str, str]:
        return devices.missing_variants(kind)

    def ceilings(self, place: str) -> Ceilings:
        from kernelwatch.worker.timers.ceilings import measure_ceilings

        device = devices.open_device(*place.split("/"))
        ceilings = measure_ceilings(device, Options.from_environment().memory_bytes)
        device.release()
        return ceilings

    def record(self, case: Case) -> Recording:
        return self._source_in(case.source.folder).record_cuda(case)

    def precompile(self, case: Case) -> None:
        """Sets the case up and calls it once, unchecked, only for what that leaves in the compile caches."""
        gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
        plan = Plan().with_checking(uses_reference=False)
        opened = self._source_in(case.source.folder).open(case, plan, (), None)
        if isinstance(opened, OpenCase):
            opened.close()

    def prepare_capture(self, case: Case) -> bool:
        """Imports a case's module with seeded generators. Returns whether several cases can follow."""
        self._capturer = self._source_in(case.source.folder).capturer(case)
        return self._capturer.forks

    def capture_results(
        self, case: Case, cache_dir: str | None, attempt: int, perturbs: bool
    ) -> Captures | None:
        return self._capturer.capture(case, cache_dir, attempt, perturbs)

    def describe_mistakes(self, arrays: Sequence[tuple[bytes, str, tuple[int, ...]]]) -> str:
        """Takes head's array, base's and the mask of wrong elements. Two NumPys' pickles may not match."""
        import numpy as np

        from kernelwatch.worker.checks.mistakes import describe

        head, base, is_wrong = (np.frombuffer(data, dtype).reshape(shape) for data, dtype, shape in arrays)
        return describe("the result", head, base, is_wrong).replace("`the result`", "the result")

    def set_up_cache(self, case: Case, traced_folders: Sequence[str]) -> tuple[str, Trace]:
        """Runs the case's `setup_cache`. Returns its folder, and a trace of the code that it ran."""
        source = self._source_in(case.source.folder)
        source.import_harness()
        with tracing(trace := Trace(), traced_folders):
            return source.set_up_cache(case), trace

    def load(
        self, case: Case, observers: Sequence[str], traced_folders: Sequence[str], may_fork: bool
    ) -> ProcessState:
        """Imports the case's module, and finds out whether its cases can then run in forks."""
        source = self._source_in(case.source.folder)
        source.import_harness()
        module_count = len(sys.modules)
        self._trace.opened_by_harness.clear()  # an earlier fork has reported them
        watchers = observers_named(observers, None)
        with tracing(self._trace, traced_folders):
            with watched(watchers, "setup"):
                source.import_case(case)
            _import_libraries(case)  # afterwards, since the module may set variables that they read
        metrics = metrics_of(watchers, Overhead())
        self._import_metrics = {name + AT_IMPORT: metric for name, metric in metrics.items()}
        still_can_fork = self.forks_cases and len(sys.modules) == module_count
        may_fork &= source.forks_with_open_files or open_descriptors() <= self._descriptors_at_start
        self.forks_cases = may_fork and not case.shares_process and (still_can_fork or can_fork())
        return self._state(case)

    def open(
        self, case: Case, plan: Plan, observers: Sequence[str], cache_dir: str | None
    ) -> Measurement | ProcessState:
        """Sets the case up. One that needs no samples (tracked, or only checked) is measured at once."""
        self._pinning.release()
        self._case, self._traced_folders = case, plan.observing.traced_folders
        with self._tracing:
            self._tracing.enter_context(tracing(self._trace, self._traced_folders))
            opened = self._source_in(case.source.folder).open(case, plan, observers, cache_dir)
        if isinstance(opened, Measurement):
            opened.metrics |= self._import_metrics if opened.metrics else {}
            return self._completed(opened)
        self._open_case = opened
        finish_queued_work()
        return self._state(case) if opened.is_timed else self.close()

    def warm_up(self, first_core: int | None) -> Timing:
        self._open_case.get_ready()
        timer, plan, pinning_calls = self._open_case.timer, self._open_case.plan, []
        # Flushing the cache uses threads of its own, which would be mistaken for the kernel's.
        if plan.is_paired or (plan.sampling.warmup_seconds and not plan.sampling.cold_cache):
            self._pinning.pin(lambda: pinning_calls.append(timer.by_host(1)), first_core)
        timing = sampler.warm_up(timer, plan, pinning_calls)
        finish_queued_work()
        return timing

    def take_block(self, number: int, host_seconds: float) -> Timing:
        block = self._open_case.take_block(number, host_seconds)
        finish_queued_work()
        return block

    def profile(self, profiler: str) -> object:
        """One profiler's profile. If it fails, that is returned, so that the other profiles are not lost."""
        try:
            return self._open_case.profile(profiler)
        except Skip:
            return None
        except Exception as error:
            return ProfilerFailure(f"The profiler {profiler} failed with {one_line(error)}.")

    def close(self) -> Measurement:
        self._pinning.release()
        with tracing(self._trace, self._traced_folders):
            measurement = self._open_case.close()
        measurement.metrics |= self._import_metrics
        return self._completed(measurement)

    def start_probes(
        self, case: Case, outputs: Sequence[str], has_two_classes: bool
    ) -> Measurement | ProcessState:
        """Takes the place of `open`. The next four tasks may then come in any order."""
        self._pinning.release()
        self._case = case
        prober = self._source_in(case.source.folder).prober(case, outputs, has_two_classes)
        return prober if isinstance(prober, Measurement) else self._ready_for_probes(prober)

    def run_probe(self, probe: Probe, file: Path, file_of_base: Path | None) -> ProbeRun:
        return self._prober.run(probe, file, file_of_base)

    def survey_probes(self, probe: Probe) -> ProbeSurvey:
        return self._prober.survey(probe)

    def judge_probe(
        self, probe: Probe, file: Path, file_of_head: Path | None, survey: ProbeSurvey | None
    ) -> list[Judgement]:
        return self._prober.judge(probe, file, file_of_head, survey)

    def is_probe_more_accurate(self, probe: Probe, file: Path, file_of_head: Path) -> bool:
        return self._prober.is_more_accurate(probe, file, file_of_head)

    def end_probes(self, case: Case) -> Measurement:
        self._prober.close()
        return Measurement(case, "ok")

    def _ready_for_probes(self, prober: "Prober") -> ProcessState:
        self._prober = prober
        fill_allocations_with(0xFF)  # NaN, so that what a kernel leaves unwritten is known
        return self._state(self._case)

    def _serve(self, opened: "OpenCase | Prober") -> None:
        """`CaseSource.serve`. What `open` or `start_probes` then returns answers the case's last task."""
        assert self._exchange
        self._tracing.close()
        if is_timed := isinstance(opened, OpenCase):
            self._open_case = opened
            finish_queued_work()
            request = self._exchange(self._state(self._case))
        else:
            request = self._exchange(self._ready_for_probes(opened))
        while request[0] not in ("close", "end_probes"):
            request = self._exchange(getattr(self, request[0])(*request[1]))
        self._pinning.release()
        if is_timed:
            self._tracing.enter_context(tracing(self._trace, self._traced_folders))

    def _state(self, case: Case) -> ProcessState:
        return ProcessState(
            forks=self.forks_cases,
            may_tune=not TUNING_LIBRARIES.isdisjoint(sys.modules),
            only_compiles=only_numba_compiles(),
            takes_the_gpu=case.kind != "cpu" and takes_the_gpu(),
        )

    def _completed(self, measurement: Measurement) -> Measurement:
        measurement.run_notes += eager_fallbacks()
        measurement.trace = self._trace if self._traced_folders else None
        self._trace = Trace()
        return measurement


def _import_libraries(case: Case) -> None:
    """Imports the case's libraries once for all forks. That starts no thread and opens no GPU."""
    with suppress(Exception):  # the case's own setup says what is wrong
        if library := case.arrays or _DEVICE_MODULES.get(case.kind):
            import_module(library)
        elif case.kind == "cpu":
            devices.load_runtime(case.device)
