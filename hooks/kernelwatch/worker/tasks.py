"""What a worker can be asked to do. Some imports are local: a plain suite's environment may lack NumPy."""

import gc
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.compiled import Recording
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.errors import Skip, one_line
from kernelwatch.model.measurements import AT_IMPORT, Measurement, Metric, Output
from kernelwatch.model.options import Options
from kernelwatch.model.plan import Plan
from kernelwatch.model.process_state import TUNING_LIBRARIES, ProcessState
from kernelwatch.model.profiles import ProfilerFailure
from kernelwatch.model.timing import Timing
from kernelwatch.model.traces import Trace
from kernelwatch.worker import devices
from kernelwatch.worker.catalogue import take_catalogue
from kernelwatch.worker.compile_caches.jax_cache import keeping_executables
from kernelwatch.worker.eager_fallbacks import eager_fallbacks
from kernelwatch.worker.forking import can_fork, open_descriptors
from kernelwatch.worker.gpu_use import finish_queued_work, only_numba_compiles, takes_the_gpu
from kernelwatch.worker.observers import Overhead, metrics_of, observers_named, watched
from kernelwatch.worker.sources.open_case import OpenCase
from kernelwatch.worker.suite_package import SuitePackage
from kernelwatch.worker.timers import sampler
from kernelwatch.worker.timers.pinning import Pinning
from kernelwatch.worker.tracing import recording

_USUAL_LIBRARIES = {"cuda": "kernelwatch.worker.devices.cuda", "opencl": "kernelwatch.worker.devices.opencl"}


class Tasks:
    def __init__(self, suite_dir: Path, scratch: Path) -> None:
        self._suite, self._references, self._pinning = (
            SuitePackage(suite_dir),
            scratch / "references",
            Pinning(),
        )
        self._trial: OpenCase
        self._at_import: dict[str, Metric] = {}
        self._trace = Trace()  # since the last case ended; a fork inherits that of its imports
        self._traced_folders: Sequence[str] = ()
        self.forks_cases, self._own_descriptors = False, open_descriptors()

    def catalogue(self, with_plain: bool) -> Catalogue:
        return take_catalogue(self._suite, with_plain)

    def locate(self, modules: list[str]) -> dict[str, str]:
        """Where each of these modules would be imported from."""
        places = {}
        for name in modules:
            with suppress(ValueError, ImportError):  # a module that has replaced itself has no spec
                if spec := find_spec(name):
                    places[name] = str(next(iter(spec.submodule_search_locations or [spec.origin or ""])))
        return places

    def describe(self, place: str) -> DeviceDescription | str:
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

    def load(
        self, case: Case, observers: Sequence[str], traced_folders: Sequence[str], may_fork: bool
    ) -> ProcessState:
        """Import the case's module, without running any of it."""
        import_module(
            f"kernelwatch.worker.sources.{'plain' if case.is_plain else 'timing_classes'}.open_case"
        )
        modules = len(sys.modules)
        self._trace.opened_by_harness.clear()  # an earlier fork has told of them
        watchers = observers_named(observers, None)
        with recording(self._trace, traced_folders):
            with watched(watchers, "setup"):
                self._suite.preload(case.benchmark)
            _import_libraries(case)  # afterwards, since the module may set variables that they read
        self._at_import = {name + AT_IMPORT: each for name, each in metrics_of(watchers, Overhead()).items()}
        is_known = self.forks_cases and len(sys.modules) == modules
        may_fork &= case.is_plain or open_descriptors() <= self._own_descriptors  # asv forks all the same
        self.forks_cases = may_fork and not case.shares_process and (is_known or can_fork())
        return self._state(case)

    def set_up_cache(self, case: Case, traced_folders: Sequence[str]) -> tuple[str, Trace]:
        """Its folder, and what it ran."""
        from kernelwatch.worker.sources.plain.open_case import set_up_cache

        with recording(trace := Trace(), traced_folders):
            return set_up_cache(self._suite.folder, case), trace

    def open(
        self, case: Case, plan: Plan, observers: Sequence[str], cache: str | None
    ) -> Measurement | ProcessState:
        """A tracked value, or a kernel that is only checked, needs no turns and is measured at once."""
        self._pinning.release()
        self._traced_folders = plan.traced_folders
        with recording(self._trace, self._traced_folders):
            value = self._open(case, plan, observers, cache)
        if value:
            return self._completed(value)
        finish_queued_work()
        return self._state(case) if self._trial.is_timed else self.close()

    def _open(
        self, case: Case, plan: Plan, observers: Sequence[str], cache: str | None
    ) -> Measurement | None:
        if case.is_plain:
            from kernelwatch.worker.sources.plain.open_case import OpenPlainCase, read_value

            if case.style != "timed":
                return read_value(self._suite.folder, case, cache)
            self._trial = OpenPlainCase(self._suite.folder, case, plan, observers, cache)
        else:
            from kernelwatch.worker.sources.timing_classes.open_case import OpenClassCase

            # Earlier cases' arrays. It is slow beside Numba, and the gate's workers last for one pair alone.
            if case.shares_process and not plan.is_paired:
                gc.collect()
            owner = self._suite.class_of(case.benchmark)
            with keeping_executables(plan.keeps_jax_code):
                self._trial = OpenClassCase(owner, case, plan, observers, self._references)
        return None

    def warm_up(self, first_core: int | None) -> Timing:
        self._trial.get_ready()
        timer, plan, earlier = self._trial.timer, self._trial.plan, []
        if plan.is_paired or (plan.warmup_seconds and not plan.cold_cache):  # a flush has threads of its own
            self._pinning.pin(lambda: earlier.append(timer.by_host(1)), first_core)
        timing = sampler.warm_up(timer, plan, earlier)
        finish_queued_work()
        return timing

    def take_block(self, number: int, host_seconds: float) -> Timing:
        turn = self._trial.take_block(number, host_seconds)
        finish_queued_work()
        return turn

    def study(self, observer: str) -> object:
        """An observer that fails costs only its own sight."""
        try:
            return self._trial.study(observer)
        except Skip:
            return None
        except Exception as error:
            return ProfilerFailure(f"The observer {observer} failed with {one_line(error)}.")

    def record(self, case: Case) -> Recording:
        from kernelwatch.worker.sources.timing_classes.cuda_recording import record

        return record(self._suite, case)

    def changed_output(self, base: dict[str, Output], head: dict[str, Output]) -> str | None:
        from kernelwatch.worker.checks.unchecked import changed_output

        return changed_output(base, head)

    def close(self) -> Measurement:
        self._pinning.release()
        with recording(self._trace, self._traced_folders):
            found = self._trial.close()
        found.metrics |= self._at_import
        return self._completed(found)

    def _state(self, case: Case) -> ProcessState:
        return ProcessState(
            forks=self.forks_cases,
            may_tune=not TUNING_LIBRARIES.isdisjoint(sys.modules),
            only_compiles=only_numba_compiles(),
            takes_the_gpu=case.kind != "cpu" and takes_the_gpu(),
        )

    def _completed(self, found: Measurement) -> Measurement:
        found.check_notes += eager_fallbacks()
        found.trace, self._trace = self._trace if self._traced_folders else None, Trace()
        return found


def _import_libraries(case: Case) -> None:
    """Once for all forks. That starts no thread and opens no GPU."""
    with suppress(Exception):  # the case's own setup says what is wrong
        if library := case.arrays or _USUAL_LIBRARIES.get(case.kind):
            import_module(library)
        elif case.kind == "cpu":
            devices.load_runtime(case.device)
