"""Fitting out asv's environments, and starting workers in them."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

from asv.console import log
from asv.environment import ExistingEnvironment, get_environments

from kernelwatch.asv_plugin.side_environment import (
    SideEnvironment,
    isolation_of,
    python_of,
)
from kernelwatch.builds.pins import holding, pins_of
from kernelwatch.config.project import Project, existing_python
from kernelwatch.config.settings import Settings
from kernelwatch.measuring.hardware import nvidia
from kernelwatch.measuring.interpreter import Interpreter, probe, require_python
from kernelwatch.measuring.path_injection import harness_import_path
from kernelwatch.model.errors import BadInputError
from kernelwatch.suites import folder
from kernelwatch.system.cache_folders import EXTENSIONS_FOLDER

# A .pth file. A user's own environment gets the same from worker/startup/sitecustomize.py.
_LENDING = (
    "{0}\nimport sys; sys.path.append({0!a} + '/kernelwatch/worker/startup'); "
    "import kernelwatch_last_finder as finder; sys.path.pop(); finder.install({1!a})\n"
)


def environments_for(conf: Any, specs: Sequence[str]) -> list[Any]:
    """asv would look for the configured type first, and a cluster may well have no conda."""
    found = []
    for spec in specs or [""]:
        if python := existing_python(spec):
            probe(python)
            found.append(ExistingEnvironment(conf, python, {}, {}))
        else:
            found += get_environments(conf, [spec] if spec else [])
    if not found:
        raise BadInputError("no environment is selected; check -E, --python and asv.conf.json")
    return found


def choose_toolchain(conf: Any, settings: Settings) -> None:
    """A build variable in the matrix gives the toolchain a folder, and series, of its own."""
    if toolchain := settings.chosen_toolchain:
        conf.matrix, conf.include, conf.exclude = {"env": {"TOOLCHAIN": [settings.toolchain]}}, [], []
        conf.pythons = [toolchain.python] if toolchain.python else conf.pythons


def install_within_pins(original: Any, environment: Any, *arguments: Any) -> None:
    """asv's default install_command brings the newest of every dependency, whatever the matrix pins."""
    is_side = isinstance(environment, SideEnvironment)
    held = [] if is_side and (environment.is_borrowed or environment.recipe.matrix) else pins_of(environment)
    with patch.dict(os.environ, holding(held, Path(environment._path))):
        original(environment, *arguments)


def require_recent_python(environment: Any) -> None:
    environment = getattr(environment, "shared", environment)
    if named := re.fullmatch(r"[a-z]*(\d+)\.(\d+)[.\w]*", environment.python):  # so it need not be made first
        return require_python([*map(int, named.groups())], f"the environment {environment.name}")
    environment.create()
    return require_python(probe(python_of(environment)).version, environment.python)


def provision(environment: Any, project: Project) -> None:
    """Add the harness and the requirements. A user's own environment is left as it is."""
    if isinstance(environment, ExistingEnvironment | SideEnvironment):
        return
    environment.create()
    found = probe(python_of(environment))
    lent = harness_import_path(Path(environment._path), found.version)
    Path(found.packages, "kernelwatch-harness.pth").write_text(_LENDING.format(*map(str, lent)))
    more = [*folder.REQUIREMENTS] if folder.suite_files(project.suite_dir / folder.PACKAGE) else []
    listed = environment._base_requirements | environment._requirements
    if not any(pin for name, pin in listed.items() if re.search("asv.runner", name)):  # asv would take any
        more.append(f"asv_runner=={version('asv_runner')}")
    if tuple(found.version) != sys.version_info[:2] and project.suite_mentions("bfloat16|ml_dtypes"):
        more.append("ml_dtypes")  # ours cannot be lent to another Python
    _install_requirements(environment, project.settings, more)


def interpreter_of(environment: Any, settings: Settings, others: set[str] | None = None) -> Interpreter:
    if isinstance(environment, ExistingEnvironment):
        lent = Interpreter.existing(python_of(environment), settings.cache_dir)
        return replace(lent, overrides=environment.env_vars)
    # PyTorch keeps an extension by its name and its files' times, so each commit gets a folder in this one.
    own = {EXTENSIONS_FOLDER: str(Path(environment._path, "torch-extensions"))}
    if isinstance(environment, SideEnvironment) and environment.is_borrowed:
        lent = environment.borrowing_interpreter(others)
        return replace(lent, variables={**lent.variables, **own})
    python = python_of(environment)
    variables = {**os.environ, **environment._global_env_vars, **isolation_of(environment), **own}
    variables["PATH"] = os.pathsep.join([str(Path(python).parent), *os.get_exec_path()])
    variables["PYTHONPATH"] = variables.get("ASV_PYTHONPATH", "")
    prefix = getattr(environment, "shared", environment)._path
    return Interpreter(python, variables, environment.env_vars, prefix)


def _install_requirements(environment: Any, settings: Settings, more: Sequence[str]) -> None:
    """These stay out of asv's matrix, where each new pin would start a new series."""
    chosen = settings.chosen_toolchain or settings
    for_gpu = [] if settings.toolchain else cuda_requirements(settings)
    requirements = list(dict.fromkeys([*chosen.requirements, *more, *for_gpu]))
    constraints = chosen.constraints
    arguments, pins = ["-m", "pip", "install", *requirements], b""
    if constraints:
        if not constraints.is_file():
            raise BadInputError(f"kernelwatch.constraints in asv.conf.json: no file {constraints}")
        arguments += ["--constraint", str(constraints.resolve())]
        pins = constraints.read_bytes()
    stamp, wanted = Path(environment._path, "kernelwatch-requirements"), repr(requirements).encode() + pins
    if requirements and (not stamp.exists() or stamp.read_bytes() != wanted):
        log.info(f"Installing {', '.join(requirements)}")
        environment.run(arguments, env=os.environ | holding(pins_of(environment), Path(environment._path)))
        stamp.write_bytes(wanted)


def cuda_requirements(settings: Settings) -> list[str]:
    major = nvidia.toolkit_major()
    return [each.replace("{cuda}", str(major)) for each in settings.cuda_requirements] if major else []
