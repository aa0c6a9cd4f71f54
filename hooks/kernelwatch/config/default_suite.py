"""The suite that serves outside any project, which an installed package offers through an entry point."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple

ENTRY_POINT_GROUP = "kernelwatch.default_suite"

CaseShape = tuple[str, str, str]  # workload, size and dtype


class DefaultSuite(NamedTuple):
    """The entry point names a module at the top of the suite's folder, which defines all but `folder`.

    The command's own process imports that module, so it must import no kernel and no array library.
    The suite must have a package `suites` that calls `load_suites`, with a class for GEMM files.
    """

    folder: Path
    timeout: float  # in place of asv.conf.json's `default_benchmark_timeout`
    measured_packages: tuple[str, ...]  # installed beside the suite, and injected into other environments
    shape_of: Callable[[str], CaseShape | None]  # the case that another program's name for a CSV row means


@cache
def default_suite() -> DefaultSuite | None:
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        module = entry_point.load()
        folder = Path(module.__file__).resolve().parent
        return DefaultSuite(folder, module.timeout, module.measured_packages, module.shape_of)
    return None
