"""Subclasses of `kernelwatch.Benchmark` as a case source. Whatever needs NumPy is imported on first use."""

import gc
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.compiled import Recording
from kernelwatch.model.plan import Plan
from kernelwatch.worker.compile_caches.jax_cache import keeping_executables
from kernelwatch.worker.sources import CaseSource
from kernelwatch.worker.sources.open_case import OpenCase
from kernelwatch.worker.sources.timing_classes.listing import empty_axis_warnings, find_cases

if TYPE_CHECKING:
    from kernelwatch.worker.probes.prober import Prober


class TimingClasses(CaseSource):
    def list_cases(self, modules: Sequence[ModuleType]) -> Catalogue:
        cases = {case.name: case for case in find_cases(modules)}
        return Catalogue(cases, warnings=empty_axis_warnings(modules))

    def import_harness(self) -> None:
        import_module(f"{__package__}.open_case")

    def open(self, case: Case, plan: Plan, observers: Sequence[str], cache_dir: str | None) -> OpenCase:
        from kernelwatch.worker.sources.timing_classes.open_case import OpenClassCase

        # Frees earlier cases' arrays. It is slow with Numba loaded, and a paired trial's workers end soon.
        if case.shares_process and not plan.is_paired:
            gc.collect()
        owner = self.suite.class_of(case.benchmark)
        with keeping_executables(not plan.observing.compilation):
            return OpenClassCase(owner, case, plan, observers, self.scratch / "references")

    def prober(self, case: Case, outputs: Sequence[str], has_two_classes: bool) -> "Prober":
        from kernelwatch.worker.probes.prober import Prober
        from kernelwatch.worker.sources.timing_classes.subject import ClassSubject

        owner = self.suite.class_of(case.benchmark)
        subject_type = getattr(owner, "_subject_type", ClassSubject)
        return Prober(case, partial(subject_type, owner, outputs), has_two_classes)

    def record_cuda(self, case: Case) -> Recording:
        from kernelwatch.worker.sources.timing_classes.cuda_recording import record_cuda

        return record_cuda(self.suite, case)


SOURCE = TimingClasses
