"""The repository that a command runs in, or the default suite where there is none."""

import re
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import json5

from kernelwatch.config.default_suite import default_suite
from kernelwatch.config.settings import Settings, read_settings
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.existing_suites import ExistingSuites
from kernelwatch.system.documents import reading

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
NO_BENCHMARKS = Path(__file__).resolve().with_name("no_benchmarks")
_ASV_TIMEOUT = 60.0
_NO_DEFAULT_SUITE = "no default suite is installed; in a clone of kernelwatch, run `pip install --editable .`"


@dataclass(frozen=True)
class Project:
    suite_dir: Path
    settings: Settings
    timeout: float
    source_dir: Path | None = None  # the folder that holds the working tree's package
    package: str = ""
    results_dir: Path | None = None
    repo_dir: Path | None = None
    build_dir: Path | None = None  # the folder in `repo_dir` that holds the build's configuration
    existing: ExistingSuites = ExistingSuites()  # noqa: RUF009 (it is frozen)

    @property
    def injected_packages(self) -> tuple[str, ...]:
        """The packages that the default suite measures, which a user's own environment does not have."""
        suite = default_suite()
        return suite.measured_packages if suite and suite.folder == self.suite_dir else ()

    def suite_mentions(self, pattern: str) -> bool:
        return any(re.search(pattern.encode(), path.read_bytes()) for path in self.suite_dir.rglob("*.py"))


@dataclass(frozen=True)
class ProjectSource:
    """Where a command's configuration comes from."""

    file: Path
    defaults: dict[str, Any] | None = None  # in the file's place, if there is none
    suites: ExistingSuites = ExistingSuites()  # noqa: RUF009 (it is frozen)
    flags: tuple[str, ...] = ()  # that named `suites`, which take the place of all other benchmarks

    def read(self) -> dict[str, Any]:
        return read_config(self.file) if self.defaults is None else self.defaults

    def with_its_suites(self, section: Any) -> Any:
        """The key `kernelwatch`, as the flags override it."""
        if not self.suites or not isinstance(section, dict):
            return section
        return section | {"pytest": list(self.suites.pytest), "scripts": list(self.suites.scripts)}

    def suite_dir(self, existing: ExistingSuites) -> Path:
        """asv's benchmark folder. Beside tests or scripts it is optional, and its default may be theirs."""
        config = self.read()
        folder = (self.file.parent / config.get("benchmark_dir", "benchmarks")).resolve()
        paths = (_repository(self.file, config).resolve() / entry.path for entry in existing.entries)
        is_theirs = "benchmark_dir" not in config and any(path.is_relative_to(folder) for path in paths)
        is_absent = not (folder / "__init__.py").is_file()
        return NO_BENCHMARKS if self.suites or (existing and (is_theirs or is_absent)) else folder


def existing_python(spec: str, source: str = "") -> str | None:
    """The interpreter that `-E existing:PYTHON` names; None for another type of environment."""
    kind, _, python = spec.partition(":")
    if kind != "existing":
        return None
    if python in ("", "same"):
        return sys.executable
    if not (program := shutil.which(Path(python).expanduser() if "/" in python else python)):
        source = source or f"-E {spec}"
        raise BadInputError(f"{source}: there is no such program; name an environment's bin/python")
    return str(Path(program).absolute())


def find_config(start: Path) -> Path:
    if path := nearest_config(start):
        return path
    advice = "`kernelwatch init` writes one, and --pytest or --script needs none"
    raise BadInputError(f"no asv.conf.json in {start} or above it; {advice}")


def find_project(start: Path) -> Project:
    if path := nearest_config(start):
        return read_project(ProjectSource(path))
    if suite := default_suite():
        return Project(suite.folder, read_settings({}), suite.timeout)
    raise BadInputError(f"no asv.conf.json in {start} or above it, and {_NO_DEFAULT_SUITE}")


def nearest_config(start: Path) -> Path | None:
    candidates = (folder / name for folder in (start, *start.parents) for name in CONFIG_NAMES)
    return next(filter(Path.is_file, candidates), None)


def config_folder(start: Path) -> Path:
    return path.parent if (path := nearest_config(start)) else start


def project_for_suites(start: Path) -> Project:
    """The project in which a YAML file runs: the default suite's classes, with the local settings."""
    project, suite = find_project(start), default_suite()
    if suite is None and not (project.suite_dir / "suites").is_dir():
        raise BadInputError(_NO_DEFAULT_SUITE)
    if suite is None or project.package in suite.measured_packages:  # then it is a checkout of that suite
        return project
    return replace(project, suite_dir=suite.folder, timeout=max(project.timeout, suite.timeout))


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


def repository_of(path: Path) -> Path:
    return _repository(path, read_config(path))


def _repository(path: Path, config: dict[str, Any]) -> Path:
    if (folder := path.parent / str(config.get("repo", "."))).is_dir():
        return folder
    # `repo` is a URL, and the working tree is a clone of it.
    return next((each for each in path.parents if (each / ".git").exists()), path.parent)


def read_project(source: ProjectSource) -> Project:
    path, config = source.file, source.read()
    settings = read_settings(source.with_its_suites(config.get("kernelwatch", {})))
    suite_dir = source.suite_dir(settings.existing_suites)
    if not (suite_dir / "__init__.py").is_file():
        raise BadInputError(f"{path} names the benchmark folder {suite_dir}, which has no __init__.py")
    repo_dir = _repository(path, config)
    build_dir = repo_dir / config.get("repo_subdir", "")
    package = config.get("project", "").replace("-", "_")
    files = (f"{package}/__init__.py", f"{package}.py")
    sources = (each for each in (build_dir, build_dir / "src") if any((each / at).is_file() for at in files))
    return Project(
        suite_dir=suite_dir,
        settings=settings,
        timeout=config.get("default_benchmark_timeout", _ASV_TIMEOUT),
        source_dir=next(sources, None),
        package=package,
        results_dir=_results_dir(path, config),
        repo_dir=repo_dir,
        build_dir=build_dir,
    )
