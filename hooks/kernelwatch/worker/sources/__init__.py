"""A case source lists the cases of one kind of benchmark, and opens one as something to call.

To add one, give it a folder here whose `source.py` defines `SOURCE`, and list its traits in
`model/sources.py`. The gate, change impact and explanations then serve its cases. `timed_calls` is the base
for a harness in which the benchmark calls a timer.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.compiled import Recording
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.worker.suite_package import SuitePackage

if TYPE_CHECKING:
    from kernelwatch.worker.probes.prober import Prober
    from kernelwatch.worker.results.capturer import Capturer
    from kernelwatch.worker.sources.open_case import OpenCase


class CaseSource(ABC):
    """One instance serves a worker, and the forks that the worker makes for its cases.

    An implementer may assume that it runs in the measured environment, with one case open at a time, and
    that it is given only cases that name it in `Case.source`. Each step has a timeout, and whatever it raises
    ends the case: `Skip` as skipped, `WrongResultError` as wrong, and any other exception as failed.

    An implementer must guarantee that `source.py` imports with the standard library alone, since every
    environment is asked for every source's cases. A case's name must be the same in every process and on
    every commit that has the case. Unless it has a `locator`, `Case.benchmark` must start with its module's
    dotted path in the suite.
    """

    # Whether a case may run in a fork although its module's import left files open, which forks share.
    forks_with_open_files = False
    # For a case that exists only while another harness's code is on the stack. In `open` or `prober`, this
    # serves the runner's further tasks, and returns once the case is to end. That method then measures it.
    serve: Callable[["OpenCase | Prober"], None]

    def __init__(self, suite: SuitePackage, scratch: Path) -> None:
        self.suite, self.scratch = suite, scratch  # the scratch folder lasts for one command

    @abstractmethod
    def list_cases(self, modules: Sequence[ModuleType]) -> Catalogue:
        """Lists the cases in those modules that imported. It must open no device and run no benchmark."""

    @abstractmethod
    def import_harness(self) -> None:
        """Imports our own code that `open` needs, so that no case is charged for it."""

    def import_case(self, case: Case) -> None:
        """Imports the case's module, without running any benchmark. Forks then share that import."""
        self.suite.preload(case.benchmark)

    @abstractmethod
    def open(
        self, case: Case, plan: Plan, observers: Sequence[str], cache_dir: str | None
    ) -> "OpenCase | Measurement":
        """Sets the case up and makes its first call. A case that needs no samples is measured at once."""

    def set_up_cache(self, case: Case) -> str:
        """Needed if cases have a `cache_key`. Runs their common setup, and returns `cache_dir` for `open`."""
        raise NotImplementedError

    def prober(self, case: Case, outputs: Sequence[str], has_two_classes: bool) -> "Prober | Measurement":
        """Needed if its checks name their `outputs`. Those are then compared with base's, and probed."""
        raise NotImplementedError

    def capturer(self, case: Case) -> "Capturer":
        """Needed if it `stores_paired_samples`. The worker has imported no benchmark yet."""
        raise NotImplementedError

    def record_cuda(self, case: Case) -> Recording:
        """Needed if cases are on `cuda`. Returns the kernels that the case would launch, without a GPU."""
        raise NotImplementedError


def source_in(folder: str, suite: SuitePackage, scratch: Path, serve: Callable[..., None]) -> CaseSource:
    source: CaseSource = import_module(f"{__name__}.{folder}.source").SOURCE(suite, scratch)
    source.serve = serve
    return source
