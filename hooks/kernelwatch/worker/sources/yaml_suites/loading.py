"""The YAML files of a package as its timing classes."""

import os
import sys
from pathlib import Path
from typing import Any

from kernelwatch.model.errors import BadInputError, Skip
from kernelwatch.model.sources import YAML_SUITES
from kernelwatch.model.worker_options import Options
from kernelwatch.suites.folder import FILE_VARIABLE, FOLDER_VARIABLE, suite_files
from kernelwatch.worker.base_class.benchmark import Benchmark

EXHAUSTIVE = "exhaustive"  # a file whose stem ends in this is in this preset, and not in the default one


def load_suites(module_name: str, gemm: type[Benchmark] | None = None) -> None:
    """Give the package `module_name` a timing class for what each YAML file in its folder describes.

    Call it as `load_suites(__name__)` in the package's `__init__.py`. The classes of a GEMM file derive from
    `gemm`; without that, such a file is refused.
    """
    module = sys.modules[module_name]
    folder = Path(str(module.__file__)).resolve().parent
    if single := os.environ.get(FILE_VARIABLE):
        sources, working_dir = {"": Path(single)}, Path(os.environ[FOLDER_VARIABLE])
    else:
        sources, working_dir = suite_files(folder), folder.parents[1]
    for stem, path in sources.items():
        # Imported here, so that a package without files needs none of what reads them.
        from kernelwatch.suites.groups import class_name, groups_of
        from kernelwatch.suites.reading import DEVICES, read_suite
        from kernelwatch.worker.sources.yaml_suites.opencl_class import OpenClKernel

        suite = read_suite(path, working_dir)
        base = OpenClKernel if suite.format == "opencl" else gemm
        if base is None:
            raise BadInputError(
                f"{path} is a GEMM suite, which times kernelwatch's kernels and not this project's; "
                "move it out of this folder, and run it with `kernelwatch suite`"
            )
        prefix = f"{stem}." if stem else ""  # starts every name, to keep the files of one folder apart
        for (workload, dtype), group in groups_of(suite.cases).items():
            members = _members(group, base, stem, prefix) | {
                "__module__": module_name,
                "workload": prefix + workload,
                "params": (DEVICES[suite.format], [dtype], list(group)),
            }
            name = class_name(prefix + workload, dtype)
            setattr(module, name, type(name, (base,), members))


def _members(group: dict[str, Any], base: type[Benchmark], stem: str, prefix: str) -> dict[str, Any]:
    def setup(self: Benchmark, device: str, dtype: str, size: str) -> None:
        # A probe's size is not in the file.
        if size in group and (reason := group[size].too_much_work(Options.from_environment().max_gflop)):
            raise Skip(reason)
        base.setup(self, device, dtype, size)

    only_when_asked: dict[str, Any] = {"default": {"size": []}, EXHAUSTIVE: {}}
    return {
        "specs": {size: case.spec for size, case in group.items()},
        "version": next(iter(group.values())).version or base.version,
        "tags": [*base.tags, "suites", *filter(None, [stem])],
        "presets": only_when_asked if stem.endswith(EXHAUSTIVE) else {},
        "setup": setup,
        "_source_traits": YAML_SUITES,
        "_label": staticmethod(lambda size: group[size].label and prefix + group[size].label),
    }
