"""The repository that a command runs in, or the built-in suite where there is none."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import json5

from kernelwatch.errors import BadInputError
from kernelwatch.settings import Settings, read_settings

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_BUILT_IN_SUITE = "kernelwatch_suite"
_BUILT_IN_TIMEOUT = 180.0
_ASV_TIMEOUT = 60.0


class _NoConfigError(BadInputError):
    pass


@dataclass(frozen=True)
class Project:
    suite_dir: Path
    settings: Settings
    timeout: float
    config: Path | None = None
    source_dir: Path | None = None  # the folder that holds the working tree's package
    results_dir: Path | None = None


def find_config(start: Path) -> Path:
    for folder in (start, *start.parents):
        for name in CONFIG_NAMES:
            if (folder / name).is_file():
                return folder / name
    raise _NoConfigError(f"no asv.conf.json in {start} or above it")


def find_project(start: Path) -> Project:
    with suppress(_NoConfigError):
        return _read_project(find_config(start))
    suite = find_spec(_BUILT_IN_SUITE)
    if suite is None or suite.origin is None:
        raise BadInputError(f"no asv.conf.json in {start} or above it, and no built-in suite is installed")
    return Project(Path(suite.origin).parent, read_settings({}), _BUILT_IN_TIMEOUT)


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = json5.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot read {path}: {error}") from None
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
    build_dir = path.parent / config.get("repo", ".") / config.get("repo_subdir", "")
    package = config.get("project", "").replace("-", "_")
    sources = (
        folder for folder in (build_dir, build_dir / "src") if (folder / package / "__init__.py").is_file()
    )
    return Project(
        suite_dir=suite_dir.resolve(),
        settings=read_settings(config.get("kernelwatch", {})),
        timeout=config.get("default_benchmark_timeout", _ASV_TIMEOUT),
        config=path,
        source_dir=next(sources, None),
        results_dir=_results_dir(path, config),
    )
