"""The flags `--pytest` and `--script`, which need no asv.conf.json."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelwatch.cli.scaffolding.configuration import new_config
from kernelwatch.cli.scaffolding.python_versions import read_pyproject
from kernelwatch.config.project import (
    CONFIG_NAMES,
    Project,
    ProjectSource,
    find_config,
    find_project,
    nearest_config,
    read_project,
    repository_of,
)
from kernelwatch.gate.suite_layout import lay_out_existing
from kernelwatch.measuring.side import Side
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.existing_suites import ExistingSuites, SuiteEntry
from kernelwatch.system.git import git


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = (
        "They take the place of the project's other benchmarks. Quote a path together with its own options."
    )
    add = parser.add_argument_group("benchmarks written for another harness", text).add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "PATH"}
    add("--pytest", **several, help="tests that use the `benchmark` fixture")
    add("--script", **several, help="scripts that call do_bench or torch.utils.benchmark.Timer")


def project_source(args: argparse.Namespace, commits: tuple[str, ...] = ()) -> ProjectSource:
    """A path must be in the working tree, or in one of `commits`."""
    here = Path.cwd().resolve()
    if not (args.pytest or args.script):
        return ProjectSource(find_config(here))
    top = git(here, "rev-parse", "--show-toplevel", check=False).removesuffix("\n")
    if commits and not top:
        raise BadInputError(f"{here} is not in a git repository")
    file = nearest_config(here)
    file = file if file and (not top or file.is_relative_to(top)) else None
    root = repository_of(file).resolve() if file else Path(top or here)
    pytest, scripts = (
        tuple(_from_root(each, root, commits) for each in paths) for paths in (args.pytest, args.script)
    )
    typed = ((flag, each) for flag in ("pytest", "script") for each in vars(args)[flag])
    flags = [word for flag, each in typed for word in (f"--{flag}", _from_here(each, here))]
    suites = ExistingSuites(pytest, scripts)
    defaults = None if file else _default_config(root, [here, *(root / each.path for each in suites.entries)])
    return ProjectSource(file or root / CONFIG_NAMES[0], defaults, suites, tuple(flags))


def working_tree_project(args: argparse.Namespace) -> Project:
    return read_project(project_source(args)) if args.pytest or args.script else find_project(Path.cwd())


def lay_out_in(side: Side) -> None:
    """Gives the side a copy of the working tree, to which its tests and scripts may write."""
    project = side.project
    if (existing := project.settings.existing_suites) and project.repo_dir:
        root, ours = project.repo_dir.resolve(), (side.interpreter.prefix, project.settings.cache_dir, ".asv")
        side.project = replace(
            project, existing=lay_out_existing(existing, root, None, side.scratch / "tree", *ours)
        )


def _from_here(text: str, here: Path) -> str:
    """The entry with a relative path, which also holds in another clone."""
    entry = SuiteEntry.parse(text)
    path = Path(entry.path).expanduser()
    return str(entry._replace(path=os.path.relpath(path.resolve(), here))) if path.is_absolute() else text


def _from_root(text: str, root: Path, commits: tuple[str, ...]) -> str:
    try:
        entry = SuiteEntry.parse(text)
    except ValueError as error:
        raise BadInputError(f"cannot read {text!r}: {error}") from None
    path = Path(entry.path).expanduser().resolve()
    if not path.is_relative_to(root):
        raise BadInputError(f"{entry.path} is outside the repository {root}")
    entry = entry._replace(path=os.path.relpath(path, root))
    objects = (git(root, "cat-file", "-t", "--", f"{each}:{entry.path}", check=False) for each in commits)
    if not path.exists() and not any(objects):
        raise BadInputError(f"there is no {SuiteEntry.parse(text).path}")
    return str(entry)


def _default_config(root: Path, starts: Sequence[Path]) -> dict[str, Any]:
    """What `init` would write for the package. Without one, each commit is imported where it lies."""
    folder = _package_folder(root, starts)
    name = _package_in(folder)
    subdir = "/".join(folder.relative_to(root).parts)
    config: dict[str, Any] = json.loads(
        new_config(name or "the project", ".", subdir, "HEAD", "benchmarks", [])
    )
    config["kernelwatch"] = {"python": sys.executable}
    return config if name else config | {"build_command": [], "install_command": []}


def _package_folder(root: Path, starts: Sequence[Path]) -> Path:
    """The nearest above the current folder or a suite, or else the one just below the root."""
    above = (each for start in starts for each in (start, *start.parents) if each.is_relative_to(root))
    if nearest := next(filter(_package_in, above), None):
        return nearest
    below = [each for each in sorted(root.iterdir()) if not each.name.startswith(".") and _package_in(each)]
    if len(below) > 1:
        names = ", ".join(each.name for each in below)
        raise BadInputError(
            f"there are several packages ({names}); run this in the folder of the one to measure"
        )
    return below[0] if below else root


def _package_in(folder: Path) -> str | None:
    described = read_pyproject(folder)
    if described.get("tool", {}).get("uv", {}).get("package") is False:
        return None
    is_a_package = described.keys() & {"project", "build-system"} or (folder / "setup.py").exists()
    return str(described.get("project", {}).get("name", folder.name)) if is_a_package else None
