"""What a worker can be asked to do. Imports are local, so that it loads only what its tasks need."""

import gc
from pathlib import Path

from kernelwatch.devices import open_device
from kernelwatch.devices.description import Ceilings, Description
from kernelwatch.engine.case import Case, Outcome
from kernelwatch.errors import Skip
from kernelwatch.options import Options
from kernelwatch.timing.plan import Sampling
from kernelwatch.worker.suite import Suite


class Tasks:
    def __init__(self, suite_dir: Path, scratch: Path) -> None:
        self._suite = Suite(suite_dir)
        self._references = scratch / "references"

    def discover(self) -> list[Case]:
        from kernelwatch.worker.discovery import find_cases

        return find_cases(self._suite)

    def describe(self, kind: str) -> Description | str:
        try:
            return open_device(kind).description
        except Skip as absence:
            return str(absence)

    def ceilings(self, kind: str) -> Ceilings:
        from kernelwatch.timing.roofline import measure_ceilings

        ceilings = measure_ceilings(open_device(kind), Options.from_environment().memory_bytes)
        open_device(kind).release()
        return ceilings

    def measure(self, case: Case, sampling: Sampling | None) -> Outcome:
        from kernelwatch.accuracy.cache import ReferenceCache
        from kernelwatch.worker.measurement import measure

        outcome = measure(
            self._suite.class_of(case.benchmark), case, sampling, ReferenceCache(self._references)
        )
        gc.collect()
        open_device(case.kind).release()
        return outcome
