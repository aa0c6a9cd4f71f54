"""Plain asv benchmarks as a case source. asv_runner finds them."""

import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from kernelwatch.model.cases import MARK, Case, Catalogue, empty_axes, plain_cases
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.worker.sources import CaseSource
from kernelwatch.worker.sources.open_case import OpenCase

if TYPE_CHECKING:
    from kernelwatch.worker.results.capturer import Capturer


class PlainBenchmarks(CaseSource):
    forks_with_open_files = True  # as asv does

    def list_cases(self, modules: Sequence[ModuleType]) -> Catalogue:
        catalogue = Catalogue()
        if not modules:
            return catalogue
        from asv_runner.discovery import disc_benchmarks

        for attributes in map(vars, disc_benchmarks(str(self.suite.folder), ignore_import_errors=True)):
            if not attributes.get(MARK):
                catalogue.described[attributes["name"]] = _as_asv_lists(attributes)
        for name, description in catalogue.described.items():
            catalogue.cases.update((case.name, case) for case in plain_cases(description))
            catalogue.warnings.extend(empty_axes(name, description["param_names"], description["params"]))
        return catalogue

    def import_harness(self) -> None:
        import_module(f"{__package__}.open_case")

    def open(
        self, case: Case, plan: Plan, observers: Sequence[str], cache_dir: str | None
    ) -> OpenCase | Measurement:
        from kernelwatch.worker.sources.plain.open_case import OpenPlainCase, read_value

        if case.style != "timed":
            return read_value(self.suite.folder, case, cache_dir)
        return OpenPlainCase(self.suite.folder, case, plan, observers, cache_dir)

    def capturer(self, case: Case) -> "Capturer":
        from kernelwatch.worker.sources.plain.capture import PlainCapturer

        return PlainCapturer(self.suite, case)

    def set_up_cache(self, case: Case) -> str:
        from kernelwatch.worker.sources.plain.open_case import set_up_cache

        return set_up_cache(self.suite.folder, case)


def _as_asv_lists(attributes: Mapping[str, Any]) -> Any:
    """A benchmark's description, in the form of asv's benchmarks.json."""
    listed = (str, int, float, list, tuple, dict)
    public = {key: value for key, value in attributes.items() if key[0] != "_" and isinstance(value, listed)}
    return json.loads(json.dumps(public, skipkeys=True, default=repr))


SOURCE = PlainBenchmarks
