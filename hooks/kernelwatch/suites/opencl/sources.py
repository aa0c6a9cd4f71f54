"""Where a case's kernel file and its reference are."""

import os
import pkgutil
import sys
from collections.abc import Callable, Iterable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from kernelwatch.model.errors import BadInputError, NotInCommit, one_line
from kernelwatch.suites.opencl.expansion import LaunchSpec


def require_sources(launches: Iterable[LaunchSpec]) -> None:
    for launch in {launch.location: launch for launch in launches}.values():
        kernel_path(launch)
        reference_of(launch)


def kernel_path(launch: LaunchSpec) -> Path:
    """The kernel's source file. In one of asv's environments, it is the measured commit's copy."""
    name = launch.suite.kernel_file
    places = dict.fromkeys([launch.document.path.resolve().parent, launch.working_dir])
    candidates = [in_the_commit(launch, place / name) for place in places]
    if checkout := _checkout():
        candidates.append(checkout / name)  # where the benchmarks have a repository of their own
    for path in candidates:
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            return path
    if checkout:
        raise NotInCommit(name)
    where = launch.document.where((launch.location[0], "kernel_file"))
    raise BadInputError(f"{where}: there is no {name} in {' or '.join(map(str, places))}")


def in_the_commit(launch: LaunchSpec, path: Path) -> Path:
    """The path's counterpart in the measured commit's checkout. A path outside the repository stays."""
    root = next((each for each in launch.document.path.resolve().parents if (each / ".git").exists()), None)
    checkout, path = _checkout(), Path(os.path.normpath(path))
    return checkout / path.relative_to(root) if checkout and root and path.is_relative_to(root) else path


def reference_of(launch: LaunchSpec) -> Callable[..., Any] | None:
    """The reference function, from a module beside the file or in the working directory, or installed."""
    name = launch.kernel.reference
    if name is None:
        return None
    module, _, function = name.rpartition(":" if ":" in name else ".")
    beside = launch.document.path.resolve().with_name(f"{module}.py")
    if str(launch.working_dir) not in sys.path:
        sys.path.append(str(launch.working_dir))  # last, so that it hides no installed commit
    try:
        reference = getattr(_module_at(beside), function) if beside.is_file() else pkgutil.resolve_name(name)
    except Exception as error:
        raise launch.fault(f"cannot import {name}: {one_line(error)}", "reference") from None
    if not callable(reference):
        raise launch.fault(f"{name} is not a function", "reference")
    return reference  # type: ignore[no-any-return]


def _module_at(path: Path) -> Any:
    """Imports the file with its path for a name, so that it cannot collide with another module."""
    name = str(path)
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _checkout() -> Path | None:
    """asv checks each commit out here before it installs it."""
    environment = os.environ.get("ASV_ENV_DIR")
    return Path(environment, "project") if environment and Path(environment, "project").is_dir() else None
