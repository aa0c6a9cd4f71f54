"""Patches to asv_runner: a case is found by its values, lazy work is done, and no skip hides a broken build.

Under `asv run` this file is started in place of asv's script, in an environment that may lack kernelwatch
and have any Python that asv supports.
"""

from __future__ import annotations

import os
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_NEIGHBOURS = "kernelwatch_patches"


def select_case(benchmark: Any, spelled: Sequence[str], index: int) -> None:
    """Selects a case by its values' text, since a set's order, and its repr, differ between processes."""
    if not benchmark.params:
        return
    position = 0
    for axis, wanted in zip(benchmark.params, spelled):  # noqa: B905
        alike = [at for at, text in enumerate(axis) if sorted(text) == sorted(wanted)]
        if wanted not in axis and len(alike) != 1:  # such as a random number
            benchmark.set_param_idx(index)
            return
        position = position * len(axis) + (axis.index(wanted) if wanted in axis else alike[0])
    benchmark.set_param_idx(position if spelled else index)  # an experiment's case has only its position


def run_setup(do_setup: Callable[[], Any]) -> Any:
    """Runs a setup, and returns true if it skips. A skip for a module that the build left out is an error."""
    finder = sys.modules.get("kernelwatch_last_finder")
    earlier = len(finder.left_out) if finder else 0
    skips = do_setup()
    for position, (message, is_of_the_package) in enumerate(finder.left_out if finder and skips else ()):
        if is_of_the_package or position >= earlier:  # the benchmark's module may have tried the import
            raise RuntimeError(message)
    return skips


def _run_as_asv() -> None:
    folder = os.path.dirname(os.path.realpath(__file__))  # noqa: PTH120
    if sys.path[0] == folder:
        del sys.path[0]
    sys.modules[_NEIGHBOURS] = ModuleType(_NEIGHBOURS)  # this folder, without the imports of its package
    sys.modules[_NEIGHBOURS].__path__ = [folder]
    lazy_results = import_module(f"{_NEIGHBOURS}.lazy_results")
    from asv_runner import run, setup_cache

    stock = run.get_benchmark_from_name

    def find(root: str, name: str, extra_params: dict[str, Any] | None = None) -> Any:
        benchmark = stock(root, name, extra_params=extra_params)
        if extra_params and "kernelwatch_case" in extra_params:
            select_case(benchmark, *extra_params["kernelwatch_case"])
        benchmark.do_setup = partial(run_setup, benchmark.do_setup)
        lazy_results.finish_lazy_functions(benchmark)
        benchmark.do_run = partial(lazy_results.run_whole, benchmark.do_run, benchmark)
        return benchmark

    run.get_benchmark_from_name = setup_cache.get_benchmark_from_name = find
    runpy.run_path(os.environ["KERNELWATCH_ASV_SCRIPT"], run_name="__main__")


if __name__ == "__main__":
    _run_as_asv()
