"""The repository that a command runs in, or the built-in suite where there is none."""

import re
import shutil
import sys
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import json5

from kernelwatch.config.settings import Settings, read_settings
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.documents import reading

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_BUILT_IN_SUITE = "kernelwatch_suite"
_BUILT_IN_TIMEOUT = 180.0
_ASV_TIMEOUT = 60.0


@dataclass(frozen=True)
class Project:
    suite_dir: Path
    settings: Settings
    timeout: float
    config: Path | None = None
    source_dir: Path | None = None  # the folder that holds the working tree's package
    package: str = ""
    results_dir: Path | None = None
    repo_dir: Path | None = None
    build_dir: Path | None = None  # within it, that of the build's configuration

    @property
    def has_built_in_suite(self) -> bool:
        return self.suite_dir == _built_in_suite()

    def suite_mentions(self, pattern: str) -> bool:
        return any(re.search(pattern.encode(), path.read_bytes()) for path in self.suite_dir.rglob("*.py"))


def existing_python(spec: str) -> str | None:
    """The interpreter that `-E existing:PYTHON` names; None for another type of environment."""
    kind, _, python = spec.partition(":")
    if kind != "existing":
        return None
    if python in ("", "same"):
        return sys.executable
    if not (found := shutil.which(Path(python).expanduser() if "/" in python else python)):
        raise BadInputError(f"-E {spec}: there is no such program; name an environment's bin/python")
    return str(Path(found).absolute())


def find_config(start: Path) -> Path:
    if path := _nearest_config(start):
        return path
    raise BadInputError(f"no asv.conf.json in {start} or above it")


def find_project(start: Path) -> Project:
    path = _nearest_config(start)
    return _read_project(path) if path else Project(_built_in_suite(), read_settings({}), _BUILT_IN_TIMEOUT)


def _nearest_config(start: Path) -> Path | None:
    candidates = (folder / name for folder in (start, *start.parents) for name in CONFIG_NAMES)
    return next(filter(Path.is_file, candidates), None)


def project_for_suites(start: Path) -> Project:
    """A YAML file runs on the built-in suite's classes, with the settings of the project around it."""
    project = find_project(start)
    if (project.suite_dir / "gemm_suite").is_dir():  # a checkout of kernelwatch
        return project
    return replace(project, suite_dir=_built_in_suite(), timeout=max(project.timeout, _BUILT_IN_TIMEOUT))


def _built_in_suite() -> Path:
    suite = find_spec(_BUILT_IN_SUITE)
    # An editable install has it where the checkout does.
    return Path(suite.origin).parent if suite and suite.origin else Path(__file__).parents[3] / "benchmarks"


def read_config(path: Path) -> dict[str, Any]:
    with reading(path):
        config = json5.loads(path.read_text(encoding="utf-8-sig"))
    if not isinstance(config, dict):
        raise BadInputError(f"cannot read {path}: it must hold one object")
    for key in ("benchmark_dir", "repo", "repo_subdir", "project", "results_dir"):
        if not isinstance(config.get(key, ""), str):
            raise BadInputError(f'cannot read {path}: "{key}" must be a string')
    return config


def results_dir_of(path: Path) -> Path:
    return _results_dir(path, read_config(path))


def _results_dir(path: Path, config: dict[str, Any]) -> Path:
    return path.parent / str(config.get("results_dir", "results"))


def _read_project(path: Path) -> Project:
    config = read_config(path)
    suite_dir = path.parent / config.get("benchmark_dir", "benchmarks")
    if not (suite_dir / "__init__.py").is_file():
        raise BadInputError(f"{path} names the benchmark folder {suite_dir}, which has no __init__.py")
    repo_dir = path.parent / config.get("repo", ".")
    if not repo_dir.is_dir():  # an address, of which the working tree is a clone
        repo_dir = next((each for each in path.parents if (each / ".git").exists()), path.parent)
    build_dir = repo_dir / config.get("repo_subdir", "")
    package = config.get("project", "").replace("-", "_")
    files = (f"{package}/__init__.py", f"{package}.py")
    sources = (each for each in (build_dir, build_dir / "src") if any((each / at).is_file() for at in files))
    return Project(
        suite_dir=suite_dir.resolve(),
        settings=read_settings(config.get("kernelwatch", {})),
        timeout=config.get("default_benchmark_timeout", _ASV_TIMEOUT),
        config=path,
        source_dir=next(sources, None),
        package=package,
        results_dir=_results_dir(path, config),
        repo_dir=repo_dir,
        build_dir=build_dir,
    )
