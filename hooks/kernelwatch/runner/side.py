"""A side is who runs a case: an interpreter with its workers, and perhaps one axis held at a value."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from kernelwatch.model.cases import PLAIN_RUNTIME, Case, Catalogue, module_of
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.descriptions import Description, showing_only
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.options import Options
from kernelwatch.model.plan import Plan
from kernelwatch.model.traces import Trace
from kernelwatch.runner.interpreter import Interpreter
from kernelwatch.runner.pool import Pool
from kernelwatch.runner.process import TaskError, Worker
from kernelwatch.runner.project import Project
from kernelwatch.runner.roofline import Roofline
from kernelwatch.runner.selection import with_value
from kernelwatch.views.terminal import printable

_HOUSEKEEPING_TIMEOUT = 120.0
_IMPORT_TIMEOUT = 1200.0  # some suites build large inputs as they are imported
_CRASH_ADVICE = {"opencl": "; PoCL needs a linker and the C library's development files (build-essential)"}


class _OpeningFailure(str):
    """The reason why a device that is there cannot be used."""


class Side:
    def __init__(self, project: Project, interpreter: Interpreter, options: Options, **held: str) -> None:
        self.project, self.interpreter, self.options, self._held = project, interpreter, options, held
        self.pool = Pool(self._start_worker, options.cuda_exclusive)
        self.catalogue: Catalogue | None = None
        self.devices: dict[str, Description | str] = {}  # by `Case.place`; a text says why there is none
        self.stand_ins: dict[Case, Case] = {}  # what it runs in the place of a case, as in a race
        self._scratch = TemporaryDirectory(prefix="kernelwatch-")
        self._rooflines: dict[str, Roofline] = {}
        self._caches: dict[str, str | Measurement] = {}
        self._cache_traces: dict[str, Trace] = {}
        self._forked_module: str | None = (
            None  # the last that the plain worker imported, if it forks its cases
        )
        self._hashing: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()
        self._scratch.cleanup()

    def discover(self) -> list[Case]:
        """The cases of the timing classes."""
        self.pool.wake("cpu").start("catalogue", False)
        found = self.await_catalogue("cpu")
        for error in found.broken.values():
            raise BadInputError(f"cannot load the benchmarks in {self.project.suite_dir}: {error}")
        for warning in found.warnings:
            print(f"kernelwatch: warning: {printable(warning)}", file=sys.stderr)
        return list(found.cases.values())

    def start_catalogue(self) -> None:
        """With the plain benchmarks. Several sides can import the suite at the same time."""
        self._hashing = {"PYTHONHASHSEED": "0"}  # a set in a case's name must read the same on every side
        self.pool.wake(PLAIN_RUNTIME).start("catalogue", True)
        self._hashing = {}

    def start_loading(self, case: Case, observers: Sequence[str], traced_folders: Sequence[str]) -> None:
        """As under asv, a plain case meets nothing that another case left.

        An import that is gated on must not find part of its work done by an earlier module's.
        """
        module = module_of(case.benchmark, self.project.suite_dir) or ""
        is_gated = observers and self.project.settings.gated_observers
        if case.is_plain and (self._forked_module is None or (is_gated and module != self._forked_module)):
            self.pool.retire(PLAIN_RUNTIME)
        self._forked_module = module
        self.pool.wake(case.runtime).start("load", case, observers, traced_folders)

    def note_unforked(self) -> None:
        """The plain worker runs a case itself, and so will serve no other."""
        self._forked_module = None

    def await_catalogue(self, runtime: str = PLAIN_RUNTIME) -> Catalogue:
        try:
            self.catalogue = self._answer(runtime, _IMPORT_TIMEOUT)
        except TaskError as error:
            self.catalogue = Catalogue(broken={"": str(error)})
        assert self.catalogue
        return self.catalogue

    def device(self, kind: str) -> Description | str:
        if kind not in self.devices:
            try:
                self.devices[kind] = self.ask(kind, "describe", kind)
            except TaskError as error:
                advice = _CRASH_ADVICE.get(kind, "") if error.is_fatal else ""
                self.devices[kind] = _OpeningFailure(f"the device does not open: {error}{advice}")
        return self.devices[kind]

    def has_device_for(self, case: Case) -> bool:
        return case.is_plain or isinstance(self.device(case.place), Description)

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
        try:
            timeout = timeout or case.timeout or self.project.timeout
            answer = worker.finish(max(0, min(timeout, deadline - time.monotonic())))
        except TaskError as error:
            answer = Measurement(case, error.status, str(error), error=error.error, mistakes=error.mistakes)
            answer.was_prevented = error.was_prevented
        if isinstance(answer, Measurement):
            if answer.trace and case.cache_key:
                answer.trace.update(self._cache_traces[case.cache_key])
                self._cache_traces[case.cache_key].opened_by_harness.clear()
            # A kernel that went wrong may have damaged the process or its context.
            if answer.is_failure or worker.resident_bytes() > 1e9 * self.project.settings.worker_memory_gb:
                self.pool.retire(case.runtime)
            answer.output = worker.take_output()
        return answer

    def ask(self, runtime: str, task: str, *arguments: object) -> Any:
        """For the tasks that belong to no case."""
        self.pool.wake(runtime).start(task, *arguments)
        return self._answer(runtime, _HOUSEKEEPING_TIMEOUT)

    def _answer(self, runtime: str, timeout: float) -> Any:
        worker = self.pool.wake(runtime)
        try:
            return worker.finish(timeout)
        except TaskError as error:
            self.pool.retire(runtime)
            said = worker.take_output().partition("Fatal Python error")[0].strip().rpartition("\n")[2]
            raise TaskError(f"{error}: {said}", is_fatal=True) if said and error.is_fatal else error from None
        finally:
            worker.take_output()  # a banner printed on import is not the next case's doing

    def _cache_for(self, case: Case, plan: Plan) -> str | Measurement:
        """setup_cache runs once, and in a process of its own."""
        key = str(case.cache_key)
        if key not in self._caches:
            self.pool.retire(case.runtime)
            worker = self.pool.wake(case.runtime)
            worker.spare_daemons()  # such as a server that the benchmarks talk to
            worker.start("set_up_cache", case, plan.traced_folders)
            answer = self.finish(case, case.cache_timeout or plan.timeout)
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
