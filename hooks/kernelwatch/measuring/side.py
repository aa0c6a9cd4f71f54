"""A side runs cases. It is an interpreter with its workers, and perhaps one axis held at a value."""

import sys
from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from kernelwatch.config.project import Project
from kernelwatch.formatting.terminal import printable
from kernelwatch.measuring.existing_suites import list_existing
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.pool import Pool, close_pools, pools_with_workers
from kernelwatch.measuring.roofline import Roofline
from kernelwatch.measuring.selection import with_value
from kernelwatch.measuring.timeouts import limit_for
from kernelwatch.measuring.worker_process import TaskError, TaskTimeoutError, Worker
from kernelwatch.model.cases import PLAIN_RUNTIME, Case, Catalogue
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.devices import DeviceDescription, showing_only
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.existing_suites import SuiteEntry
from kernelwatch.model.measurements import Measurement, TaskFailure
from kernelwatch.model.plan import Plan
from kernelwatch.model.process_state import ProcessState
from kernelwatch.model.reasons import ReasonCode, codes_of_foreign_error
from kernelwatch.model.sources import CASE_SOURCES
from kernelwatch.model.traces import Trace
from kernelwatch.model.worker_options import Options

_HOUSEKEEPING_TIMEOUT = 120.0
_IMPORT_TIMEOUT = 1200.0  # some suites build large inputs as they are imported
_CRASH_ADVICE = {"opencl": "; PoCL needs a linker and the C library's development files (build-essential)"}
_ANY_SHARING = "any"  # workers that open devices themselves, and serve the classes that share a process
_ANY_MODULE = "modules"  # workers that import one module after another, and fork for each case


class Isolation(Enum):
    """How far the sides of a case are kept from each other."""

    NONE = auto()  # all are set up at once, and their blocks are interleaved
    FORKS = auto()  # one case's process at a time, beside workers that have imported its module
    WORKERS = auto()  # one process at a time, which has imported the module itself


class _OpeningFailure(str):
    """The reason why a device that is there cannot be used."""


class Side:
    def __init__(self, project: Project, interpreter: Interpreter, options: Options, **held: str) -> None:
        self.project, self.interpreter, self.options, self._held = project, interpreter, options, held
        self.pool = Pool(self._start_worker, options.cuda_exclusive)
        self.catalogue: Catalogue | None = None
        self.devices: dict[str, DeviceDescription | str] = {}  # by `Case.place`, or why there is none
        self.substitutes: dict[Case, Case] = {}  # what it runs in the place of a case, as in a race
        # What earlier trials have shown, by case (for its setup) or by module name (for its import).
        self.isolations: dict[Case | str, Isolation] = {}
        self.may_overlap: set[Case | str] = set()  # setups and imports that may overlap another side's
        self._scratch = TemporaryDirectory(prefix="kernelwatch-")
        self.scratch = Path(self._scratch.name).resolve()
        self._rooflines: dict[str, Roofline] = {}
        self._caches: dict[str, str | Measurement] = {}
        self._cache_traces: dict[str, Trace] = {}
        self._served: Hashable = _ANY_SHARING  # which cases its current workers may run
        self._state: ProcessState | None = None  # of the present case's process
        self._hashing: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()
        self._scratch.cleanup()

    def discover(self) -> list[Case]:
        """The cases that have a device, a dtype and a size, and those of any tests and scripts."""
        catalogue = self.await_catalogue("cpu")
        for message in catalogue.unlisted.values():
            raise BadInputError(message)
        for error in catalogue.broken.values():
            raise BadInputError(f"cannot load the benchmarks in {self.project.suite_dir}: {error}")
        for warning in catalogue.warnings:
            print(f"kernelwatch: warning: {printable(warning)}", file=sys.stderr)
        return list(catalogue.cases.values())

    def start_catalogue(self) -> None:
        """Only starts the worker. The import comes later, since two sides' imports may need one resource."""
        self._reserve_for(_ANY_SHARING)
        self._wake_with_fixed_hashes()

    def module_of(self, case: Case) -> str:
        return case.module_in(self.project.suite_dir)

    def start_worker_for(self, case: Case, plan: Plan) -> None:
        """Starts a worker that has run no case and opened no device, unless the class shares a process.

        An import may change global settings, so a module has a worker of its own if its source asks for that,
        if it has loaded an autotuning library, or if the cost of its import is gated.
        """
        module_alone = self._module_alone(case)
        is_import_gated = plan.observing.imports and self.project.settings.gated_observers
        if case.shares_process:
            self._reserve_for(_ANY_SHARING)
        elif case.source.isolates_modules or is_import_gated or self._served == module_alone:
            self._reserve_for(module_alone)
        else:
            self._reserve_for(_ANY_MODULE)
        if case.locator:  # a test's id may be its position in a set
            self._wake_with_fixed_hashes()
        self.pool.wake(case.runtime)

    def await_catalogue(self, runtime: str = PLAIN_RUNTIME) -> Catalogue:
        """Imports the suite and lists its cases. A device's runtime lists only cases that name a device."""
        sources = [source for source in CASE_SOURCES if source.describes_cases or runtime == PLAIN_RUNTIME]
        folders = list(dict.fromkeys(source.folder for source in sources))
        try:
            self.catalogue = self.ask(runtime, "catalogue", folders, timeout=_IMPORT_TIMEOUT)
        except TaskError as error:
            self.catalogue = Catalogue(broken={"": str(error)})
        assert self.catalogue
        self.catalogue.add(list_existing(self.project.existing, self._list_entry))
        return self.catalogue

    def device(self, kind: str) -> DeviceDescription | str:
        if kind not in self.devices:
            if self.options.cuda_exclusive:
                close_pools(pools_with_workers())
            try:
                self.devices[kind] = self.ask(kind, "describe", kind)
            except TaskError as error:
                advice = _CRASH_ADVICE.get(kind, "") if error.is_fatal else ""
                self.devices[kind] = _OpeningFailure(f"the device does not open: {error}{advice}")
        return self.devices[kind]

    def has_device_for(self, case: Case) -> bool:
        return not case.device or isinstance(self.device(case.place), DeviceDescription)

    def ceilings(self, kind: str, afresh: bool = False) -> Ceilings | None:
        roofline = self._roofline(kind)
        return roofline.ceilings(afresh) if roofline else None

    def settle_ceilings(self, measurements: Sequence[Measurement]) -> None:
        """Call it once all cases are measured, since any of them may show that the ceilings are too low."""
        with_ceilings = [each for each in measurements if each.conditions.ceilings]
        for roofline in list(self._rooflines.values()):
            roofline.settle([each for each in with_ceilings if self._roofline(each.case.place) is roofline])

    def _roofline(self, kind: str) -> Roofline | None:
        device = self.device(kind)
        if isinstance(device, str) or kind == "cuda/jax":  # JAX's arrays cannot be written to
            return None
        if kind != "cpu" and not device.is_gpu:
            return self._roofline("cpu")  # the same silicon
        if kind not in self._rooflines:
            measure, cache_dir = partial(self.ask, kind, "ceilings", kind), self.project.settings.cache_dir
            self._rooflines[kind] = Roofline(cache_dir, device, measure, self.pool.cpu_seconds)
        return self._rooflines[kind]

    def admit(self, case: Case, plan: Plan) -> tuple[Case, str | None] | Measurement:
        """The case as this side has it, with the folder of its setup_cache; or why it cannot run here."""
        case = self.substitutes.get(case, case)
        for axis, text in self._held.items():
            if not (held := with_value(case, axis, text)):
                raise BadInputError(f"{case.name} cannot take {axis}={text}")
            case = held
        if self.catalogue and case.index is not None:
            if case.name not in self.catalogue.cases:  # a suite may take its parameters from the commit
                if error := self.catalogue.import_error_of(case):
                    codes = codes_of_foreign_error(error)
                    if (
                        not case.locator
                    ):  # a script that fails its own assertion has not met another interface
                        codes |= ReasonCode.OTHER_INTERFACE
                    return Measurement(case, "failed", error, codes)
                return Measurement(case, "skipped", "not in the suite")
            case = self.catalogue.cases[case.name]
        if not self.has_device_for(case):
            return self._without_a_device(case)
        cache = self._cache_for(case, plan) if case.cache_key else None
        return replace(deepcopy(cache), case=case) if isinstance(cache, Measurement) else (case, cache)

    def _without_a_device(self, case: Case) -> Measurement:
        absence = self.device(case.place)
        codes = codes_of_foreign_error(str(absence))
        if case.kind in self.options.required:
            return Measurement(case, "failed", f"{case.kind} is required: {absence}", codes)
        if isinstance(absence, _OpeningFailure):
            codes |= ReasonCode.PREVENTED
        return Measurement(case, "skipped", str(absence), codes)

    def finish(self, case: Case, timeout: float | None) -> Any:
        """The answer to the task last started. A measurement means that the case is over on this side."""
        worker = self.pool.wake(case.runtime)
        limit = limit_for(worker.task, case, timeout, self.project.timeout)
        try:
            answer = worker.finish(limit.seconds, limit.idle_seconds)
        except TaskError as error:
            reason, status, codes, check = error.failure
            answer = Measurement(case, status, reason, codes, check=check or CheckResult())
            if isinstance(error, TaskTimeoutError):
                answer.reason = limit.complaint(error.seconds, error.was_idle)
                if error.was_idle:
                    answer.codes |= ReasonCode.BLOCKED
        if isinstance(answer, Measurement):
            if answer.trace and case.cache_key:
                answer.trace.update(self._cache_traces[case.cache_key])
                self._cache_traces[case.cache_key].opened_by_harness.clear()
            if answer.is_failure or not self._can_serve_again(worker, case):
                self.pool.retire(case.runtime)  # a kernel that went wrong may have damaged its context
            elif not case.shares_process:
                worker.end_leftovers()
            self._state, answer.output = None, worker.take_output()
        elif isinstance(answer, ProcessState):
            self._state = answer
            if worker.task == "load":
                worker.note_helpers()
                worker.take_output()
                if answer.may_tune and self._served == _ANY_MODULE:
                    self._served = self._module_alone(case)
        return answer

    def ask(self, runtime: str, task: str, *arguments: object, timeout: float = _HOUSEKEEPING_TIMEOUT) -> Any:
        """Runs a task that belongs to no case in a worker, and returns its answer."""
        self._reserve_for(_ANY_SHARING)
        (worker := self.pool.wake(runtime)).start(task, *arguments)
        try:
            return worker.finish(timeout)
        except TaskError as error:
            self.pool.retire(runtime)
            last_line = worker.take_output().partition("Fatal Python error")[0].strip().rpartition("\n")[2]
            if last_line and error.is_fatal:
                raise TaskError(TaskFailure(f"{error}: {last_line}"), is_fatal=True) from None
            raise
        finally:
            worker.take_output()  # a banner printed on import is not the next case's doing

    def _wake_with_fixed_hashes(self) -> None:
        self._hashing = {"PYTHONHASHSEED": "0"}  # a set in a case's name must read the same on every side
        self.pool.wake(PLAIN_RUNTIME)
        self._hashing = {}

    def _list_entry(self, source_folder: str, entry: SuiteEntry) -> Catalogue:
        self.pool.close()
        self._wake_with_fixed_hashes()
        try:
            listed: Catalogue = self.ask(
                PLAIN_RUNTIME, "list_entry", source_folder, entry, timeout=_IMPORT_TIMEOUT
            )
        finally:
            self.pool.close()
        return listed

    def _reserve_for(self, cases: Hashable) -> None:
        if cases != self._served:
            self.pool.close()
        self._served = cases

    def _module_alone(self, case: Case) -> Hashable:
        return case.runtime, self.module_of(case)

    def _can_serve_again(self, worker: Worker, case: Case) -> bool:
        if not case.shares_process:
            return bool(self._state and self._state.forks)
        if self._state and self._state.may_tune:  # despite `shares_process`, which may just be inherited
            return False
        return worker.resident_bytes() <= 1e9 * self.project.settings.worker_memory_gb

    def _cache_for(self, case: Case, plan: Plan) -> str | Measurement:
        """The folder of the case's setup_cache, or its failure. It runs once, with no other worker alive."""
        key = str(case.cache_key)
        if key not in self._caches:
            close_pools(pools_with_workers())
            worker = self.pool.wake(case.runtime)
            worker.spare_daemons()  # such as a server that the benchmarks talk to
            worker.start("set_up_cache", case, plan.observing.traced_folders)
            answer = self.finish(case, plan.timeout)
            if isinstance(answer, Measurement):
                answer.reason = f"in setup_cache: {answer.reason}"
                self._caches[key] = answer
            else:
                self._caches[key], self._cache_traces[key] = answer
                self._cache_traces[key].is_partial |= not plan.observing.traced_folders
            self.pool.retire(case.runtime)
        return self._caches[key]

    def _start_worker(self, runtime: str) -> Worker:
        variables = self.interpreter.variables_for(runtime, self.options) | {"TMPDIR": self._scratch.name}
        variables = self._hashing | variables | self.project.existing.as_environment()
        if self.options.cuda_uuid and (runtime != PLAIN_RUNTIME or self.project.settings.cuda_device):
            # From the start, since importing the suite may initialise CUDA. A plain suite may use several.
            variables |= showing_only(self.options.cuda_uuid)
        return Worker(self.interpreter.python, variables, self.project.suite_dir, Path(self._scratch.name))
