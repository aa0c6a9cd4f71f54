"""The packages that a project needs to be built, each set installed once into a small environment."""

import hashlib
import os
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pyproject_hooks import BackendUnavailable, BuildBackendHookCaller, HookMissing

from kernelwatch.builds.asv_services import Command, CommandError, EnvironmentHandle
from kernelwatch.builds.pins import parse_requirements

HARNESS_PACKAGES = sysconfig.get_path("purelib")  # it has hatchling and build

_KEPT_ENVIRONMENTS = 4
_SETUPTOOLS = "setuptools.build_meta"
_MAKES_WHEELS_ALONE = Version("70.1")  # an older setuptools needs the package `wheel`


def declared_tools(source: Path) -> list[str] | None:
    """The `build-system.requires` of the pyproject.toml in `source`, if it has one."""
    requires = _build_system(source).get("requires")
    return list(map(str, requires)) if isinstance(requires, list) else None


def may_request_tools(source: Path, import_path: Sequence[str]) -> bool:
    """Whether to call `requested_tools`. It runs setup.py, which takes seconds if that imports PyTorch."""
    scripts = filter(Path.is_file, (source / "setup.py", source / "setup.cfg"))
    has_requests = any(b"setup_requires" in each.read_bytes() for each in scripts)
    return has_requests or not _backend_of(source).startswith(_SETUPTOOLS) or not makes_wheels(import_path)


def requested_tools(
    handle: EnvironmentHandle, source: Path, python: Path, variables: Mapping[str, str]
) -> list[str]:
    """The backend's further build requirements (PEP 517). Empty if it fails: the build will say why."""

    def run(
        cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        handle.run(Command(list(cmd), {**variables, **(extra_environ or {})}, folder=cwd), [])

    with suppress(CommandError, BackendUnavailable, HookMissing, TypeError, ValueError):
        backend_path = _build_system(source).get("backend-path")
        hooks = BuildBackendHookCaller(str(source), _backend_of(source), backend_path, run, str(python))
        return list(hooks.get_requires_for_build_wheel())
    return []


def requirements_for(version: Sequence[int], requirements: Iterable[str]) -> list[Requirement]:
    """The requirements whose markers apply to a Python of this version."""
    markers = {"python_version": ".".join(map(str, version)), "extra": ""}
    return [
        each for each in parse_requirements(requirements) if not each.marker or each.marker.evaluate(markers)
    ]


def unmet_tools(tools: Iterable[Requirement], import_path: Sequence[str]) -> list[Requirement]:
    return [each for each in tools if not _satisfies(installed_on(import_path, each.name), each)]


def files_from_harness(tool: Requirement, import_path: Sequence[str], version: Sequence[int]) -> set[Path]:
    """The files of the harness's copy of a tool and its dependencies. Empty if any does not suit."""
    needs, files = [tool], set[Path]()
    for need in needs:  # the loop appends to this list
        if installed := installed_on(import_path, need.name):
            if not _satisfies(installed, need):
                return set()
            continue
        copy = installed_on([HARNESS_PACKAGES], need.name)
        if not (copy and copy.files and _satisfies(copy, need) and _runs_on(version, copy)):
            return set()
        for file in copy.files:
            if file.parts[0] not in ("..", "__pycache__"):
                files.add(Path(HARNESS_PACKAGES, file.parts[0]))
            elif file.parent.name == "bin":
                files.add(Path(os.path.normpath(HARNESS_PACKAGES / file)))
        needs += [each for each in requirements_for(version, copy.requires or ()) if each not in needs]
    return files


def makes_wheels(import_path: Sequence[str]) -> bool:
    """Whether the import path has a setuptools that can build wheels."""
    setuptools = installed_on(import_path, "setuptools")
    if not setuptools:
        return False
    return Version(setuptools.version) >= _MAKES_WHEELS_ALONE or bool(installed_on(import_path, "wheel"))


def installed_on(import_path: Sequence[str], name: str) -> Distribution | None:
    return next(iter(distributions(name=name, path=list(import_path))), None)


def tool_environment(
    handle: EnvironmentHandle, requirements: Sequence[str], pip: Path, variables: Mapping[str, str]
) -> Path:
    """A cached virtual environment with only `requirements` and a link to `pip`. Raises CommandError."""
    settings = sorted((name, value) for name, value in variables.items() if name.startswith("PIP_"))
    files = (Path(word.removeprefix("file://")) for _, value in settings for word in value.split())
    texts = [each.read_bytes() for each in files if each.is_file()]  # such as constraints
    digest = hashlib.sha256(ascii([requirements, settings, texts]).encode()).hexdigest()[:12]
    folder = handle.folder / "build-tools" / digest
    if not (folder / "finished").exists():
        earlier = sorted(folder.parent.glob("*"), key=lambda each: -each.stat().st_mtime)
        for each in (folder, *earlier[_KEPT_ENVIRONMENTS - 1 :]):
            shutil.rmtree(each, ignore_errors=True)
        isolated = {name: value for name, value in variables.items() if name != "PYTHONPATH"}
        handle.run(Command([handle.python, "-m", "venv", "--without-pip", str(folder)], isolated), [])
        # Not in site-packages, where installing a tool that needs pip would write through the link.
        (folder / "pip").mkdir()
        (folder / "pip/pip").symlink_to(pip)
        (site_packages(folder) / "pip.pth").write_text("../../../pip\n")
        try:
            handle.run(
                Command([str(folder / "bin/python"), "-m", "pip", "install", "--", *requirements], isolated),
                [],
            )
        except CommandError:
            shutil.rmtree(folder)  # or it would soon evict a working environment
            raise
        (folder / "finished").touch()
    return folder


def site_packages(virtual_environment: Path) -> Path:
    return next(virtual_environment.glob("lib/*/site-packages"))


def _satisfies(installed: Distribution | None, tool: Requirement) -> bool:
    return installed is not None and tool.specifier.contains(installed.version, prereleases=True)


def _runs_on(version: Sequence[int], installed: Distribution) -> bool:
    if tuple(version) == sys.version_info[:2]:
        return True
    pythons = SpecifierSet(str(installed.metadata.json.get("requires_python", "")))
    return "-none-any" in (installed.read_text("WHEEL") or "") and "{}.{}.99".format(*version) in pythons


def _backend_of(source: Path) -> str:
    return str(_build_system(source).get("build-backend", f"{_SETUPTOOLS}:__legacy__"))


def _build_system(source: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, KeyError, TypeError):  # pip says what is wrong with the file
        return dict(tomllib.loads((source / "pyproject.toml").read_text("utf-8-sig"))["build-system"])
    return {}
