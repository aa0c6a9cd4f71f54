"""A side is who runs a case: an interpreter with its workers, and perhaps one axis held at a value."""

import math
import sys
import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from kernelwatch.config.project import Project
from kernelwatch.formatting.terminal import printable
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.pool import Pool, close_pools, pools_with_workers
from kernelwatch.measuring.roofline import Roofline
from kernelwatch.measuring.selection import with_value
from kernelwatch.measuring.timeouts import limit_for
from kernelwatch.measuring.worker_process import TaskError, TaskTimeoutError, Worker
from kernelwatch.model.cases import PLAIN_RUNTIME, Case, Catalogue, module_of
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.devices import DeviceDescription, showing_only
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.options import Options
from kernelwatch.model.plan import Plan
from kernelwatch.model.process_state import ProcessState
from kernelwatch.model.traces import Trace

_HOUSEKEEPING_TIMEOUT = 120.0
_IMPORT_TIMEOUT = 1200.0  # some suites build large inputs as they are imported
_CRASH_ADVICE = {"opencl": "; PoCL needs a linker and the C library's development files (build-essential)"}
_ANY_SHARING = "any"  # workers that open devices themselves, and serve the classes that share a process


class Separation(Enum):
    """How far the sides of a case are kept from each other."""

    NONE = auto()  # all are set up at once, and take turns
    FORKS = auto()  # one case's process at a time, beside workers that have imported its module
    WORKERS = auto()  # one process at a time, which has imported the module itself


class _OpeningFailure(str):
    """The reason why a device that is there cannot be used."""


class Side:
    def __init__(self, project: Project, interpreter: Interpreter, options: Options, **held: str) -> None:
        self.project, self.interpreter, self.options, self._held = project, interpreter, options, held
        self.pool = Pool(self._start_worker, options.cuda_exclusive)
        self.catalogue: Catalogue | None = None
        self.devices: dict[
            str, DeviceDescription | str
        ] = {}  # by `Case.place`; a text says why there is none
        self.stand_ins: dict[Case, Case] = {}  # what it runs in the place of a case, as in a race
        # What earlier visits have shown, of a case's setup or of a module's import.
        self.separations: dict[Case | str, Separation] = {}
        self.overlapping: set[Case | str] = set()  # which may run while another side's does
        self._scratch = TemporaryDirectory(prefix="kernelwatch-")
        self._rooflines: dict[str, Roofline] = {}
        self._caches: dict[str, str | Measurement] = {}
        self._cache_traces: dict[str, Trace] = {}
        self._served: Hashable = _ANY_SHARING  # the cases that its present workers are fit for
        self._state: ProcessState | None = None  # of the present case's process
        self._hashing: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()
        self._scratch.cleanup()

    def discover(self) -> list[Case]:
        """The cases of the timing classes."""
        found = self.await_catalogue("cpu")
        for error in found.broken.values():
            raise BadInputError(f"cannot load the benchmarks in {self.project.suite_dir}: {error}")
        for warning in found.warnings:
            print(f"kernelwatch: warning: {printable(warning)}", file=sys.stderr)
        return list(found.cases.values())

    def start_catalogue(self) -> None:
        """Starts the worker alone, since an import may take what another side's needs too."""
        self._reserve_for(_ANY_SHARING)
        self._hashing = {"PYTHONHASHSEED": "0"}  # a set in a case's name must read the same on every side
        self.pool.wake(PLAIN_RUNTIME)
        self._hashing = {}

    def module_of(self, case: Case) -> str:
        return module_of(case.benchmark, self.project.suite_dir) or ""

    def start_worker_for(self, case: Case, plan: Plan) -> None:
        """One in which no case has run and no device is open, unless the case's class shares a process.

        A timing class meets no other module's switches. Plain modules do meet, as in asv's forkserver, until
        one loads a tuner. And an import that is gated on must not find part of its work done by another.
        """
        own, is_gated = (
            self._module_alone(case),
            plan.watches_imports and self.project.settings.gated_observers,
        )
        if case.shares_process:
            self._reserve_for(_ANY_SHARING)
        elif case.is_plain and not is_gated and self._served != own:
            self._reserve_for(PLAIN_RUNTIME)
        else:
            self._reserve_for(own)
        self.pool.wake(case.runtime)

    def await_catalogue(self, runtime: str = PLAIN_RUNTIME) -> Catalogue:
        """The plain runtime's has the plain benchmarks too."""
        try:
            self.catalogue = self.ask(runtime, "catalogue", runtime == PLAIN_RUNTIME, timeout=_IMPORT_TIMEOUT)
        except TaskError as error:
            self.catalogue = Catalogue(broken={"": str(error)})
        assert self.catalogue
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
        return case.is_plain or isinstance(self.device(case.place), DeviceDescription)

    def ceilings(self, kind: str, afresh: bool = False) -> Ceilings | None:
        roofline = self._roofline(kind)
        return roofline.ceilings(afresh) if roofline else None

    def settle_ceilings(self, found: Sequence[Measurement]) -> None:
        """Once all are measured, as any of them may show that the ceilings are too low."""
        for roofline in list(self._rooflines.values()):
            roofline.settle(
                [each for each in found if each.ceilings and self._roofline(each.case.place) is roofline]
            )

    def _roofline(self, kind: str) -> Roofline | None:
        device = self.device(kind)
        if isinstance(device, str) or kind == "cuda/jax":  # whose arrays cannot be written to
            return None
        if kind != "cpu" and not device.is_gpu:
            return self._roofline("cpu")  # the same silicon
        if kind not in self._rooflines:
            measure, cache_dir = partial(self.ask, kind, "ceilings", kind), self.project.settings.cache_dir
            self._rooflines[kind] = Roofline(cache_dir, device, measure, self.pool.cpu_seconds)
        return self._rooflines[kind]

    def admit(self, case: Case, plan: Plan) -> tuple[Case, str | None] | Measurement:
        """The case as this side has it, with the folder of its setup_cache; or why it cannot run here."""
        case = self.stand_ins.get(case, case)
        for axis, text in self._held.items():
            if not (held := with_value(case, axis, text)):
                raise BadInputError(f"{case.name} cannot take {axis}={text}")
            case = held
        if self.catalogue and case.index is not None:
            if case.name not in self.catalogue.cases:  # a suite may take its parameters from the commit
                error = self.catalogue.import_error_of(case)
                return Measurement(case, "failed" if error else "skipped", error or "not in the suite")
            case = self.catalogue.cases[case.name]
        if not self.has_device_for(case):
            if case.kind in self.options.required:
                return Measurement(case, "failed", f"{case.kind} is required: {self.device(case.place)}")
            has_crashed = isinstance(self.device(case.place), _OpeningFailure)
            return Measurement(case, "skipped", str(self.device(case.place)), was_prevented=has_crashed)
        cache = self._cache_for(case, plan) if case.cache_key else None
        return replace(cache, case=case) if isinstance(cache, Measurement) else (case, cache)

    def finish(self, case: Case, timeout: float | None, deadline: float = math.inf) -> Any:
        """The answer to the task last started. A measurement means that the case is over on this side."""
        worker = self.pool.wake(case.runtime)
        limit = limit_for(worker.task, case, timeout, self.project.timeout)
        try:
            answer = worker.finish(
                max(0, min(limit.seconds, deadline - time.monotonic())), limit.idle_seconds
            )
        except TaskError as error:
            answer = Measurement(case, error.status, str(error), error=error.error, mistakes=error.mistakes)
            if isinstance(error, TaskTimeoutError) and time.monotonic() < deadline:
                answer.reason = limit.complaint(error.seconds, error.was_idle)
            answer.was_prevented = error.was_prevented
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
                if answer.may_tune and self._served == PLAIN_RUNTIME:
                    self._served = self._module_alone(case)
        return answer

    def ask(self, runtime: str, task: str, *arguments: object, timeout: float = _HOUSEKEEPING_TIMEOUT) -> Any:
        """For the tasks that belong to no case."""
        self._reserve_for(_ANY_SHARING)
        (worker := self.pool.wake(runtime)).start(task, *arguments)
        try:
            return worker.finish(timeout)
        except TaskError as error:
            self.pool.retire(runtime)
            said = worker.take_output().partition("Fatal Python error")[0].strip().rpartition("\n")[2]
            raise TaskError(f"{error}: {said}", is_fatal=True) if said and error.is_fatal else error from None
        finally:
            worker.take_output()  # a banner printed on import is not the next case's doing

    def _reserve_for(self, cases: Hashable) -> None:
        if cases != self._served:
            self.pool.close()
        self._served = cases

    def _module_alone(self, case: Case) -> Hashable:
        return case.runtime, self.module_of(case)

    def _can_serve_again(self, worker: Worker, case: Case) -> bool:
        if not case.shares_process:
            return bool(self._state and self._state.forks)
        if self._state and self._state.may_tune:  # whatever its class says, which may be a base class
            return False
        return worker.resident_bytes() <= 1e9 * self.project.settings.worker_memory_gb

    def _cache_for(self, case: Case, plan: Plan) -> str | Measurement:
        """setup_cache runs once, and while no other worker can hold what it needs."""
        key = str(case.cache_key)
        if key not in self._caches:
            close_pools(pools_with_workers())
            worker = self.pool.wake(case.runtime)
            worker.spare_daemons()  # such as a server that the benchmarks talk to
            worker.start("set_up_cache", case, plan.traced_folders)
            answer = self.finish(case, plan.timeout)
            if isinstance(answer, Measurement):
                answer.reason = f"in setup_cache: {answer.reason}"
                self._caches[key] = answer
            else:
                self._caches[key], self._cache_traces[key] = answer
                self._cache_traces[key].is_partial |= not plan.traced_folders
            self.pool.retire(case.runtime)
        return self._caches[key]

    def _start_worker(self, runtime: str) -> Worker:
        variables = self.interpreter.variables_for(runtime, self.options) | {"TMPDIR": self._scratch.name}
        variables = self._hashing | variables
        if self.options.cuda_uuid and (runtime != PLAIN_RUNTIME or self.project.settings.cuda_device):
            # From the start, since importing the suite may initialise CUDA. A plain suite may use several.
            variables |= showing_only(self.options.cuda_uuid)
        return Worker(self.interpreter.python, variables, self.project.suite_dir, Path(self._scratch.name))
