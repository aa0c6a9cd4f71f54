"""The files that `kernelwatch init` adds. What exists is kept."""

import json
import os
import platform
import re
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import distribution
from os.path import relpath
from pathlib import Path
from typing import Any

from kernelwatch.cli.scaffolding.configuration import PLUGIN, new_config, with_plugin, with_settings
from kernelwatch.cli.scaffolding.existing_suites.found import FoundSuites
from kernelwatch.cli.scaffolding.libraries import library_used_in
from kernelwatch.cli.scaffolding.python_versions import (
    allowed_pythons,
    preferred_python,
    pythons_to_set_up,
    read_pyproject,
)
from kernelwatch.cli.scaffolding.workflows import TEMPLATES, WorkflowOptions, workflow_files
from kernelwatch.config.project import CONFIG_NAMES, read_config
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.files import replacing
from kernelwatch.system.git import git

_REQUIREMENTS = ".github/kernelwatch-requirements.txt"
_SUITES = '''"""Each OpenCL suite in this folder, a YAML file, becomes benchmarks."""

from kernelwatch import load_suites

load_suites(__name__)
'''
_HEADING = "# What the workflows install: a git address with a commit, or a wheel's path from the root."


class Scaffold:
    def __init__(self, folder: Path, source: str | None, options: WorkflowOptions) -> None:
        top = git(folder, "rev-parse", "--show-toplevel", check=False).removesuffix("\n")
        if not top:
            raise BadInputError(f"{folder} is not in a git repository; run `git init` first")
        self._folder, self._root = folder.resolve(), Path(top).resolve()
        self._source, self._options = source or _installed_from(), options
        self._library = library_used_in(self._folder)
        self._requirements = list(dict.fromkeys(["numpy", self._library]))
        self.to_do: list[str] = []

    def build(self) -> Iterator[str]:
        """Writes the files, and yields a line on each."""
        existing = self._existing_config()
        path = existing or self._folder / CONFIG_NAMES[0]
        package = self._package_folder(existing)
        allowed = allowed_pythons(package)
        python = preferred_python(allowed)
        # asv would take the Python that runs it, here and in the workflows.
        is_implied = platform.python_version() in allowed and pythons_to_set_up([python]) == [python]
        minor = None if is_implied else ".".join(python.split(".")[:2])
        suites = FoundSuites(self._root, package)
        yield from suites.lines()
        if existing:
            yield self._add_plugin(path)
            yield from self._add_suites(path, suites.settings)
        else:
            yield self._create(path, self._new_config(minor, suites))
        config = read_config(path)
        settings = _settings_in(config)
        if minor and not (config.get("pythons") or settings.get("python")):
            self.to_do.append(
                f'The package requires Python {allowed}; add "pythons": ["{minor}"] to {path.name}.'
            )
        suite = path.parent / config.get("benchmark_dir", "benchmarks")
        # A project that already has benchmarks needs no example in its history.
        has_asv_suite = existing and any(each.name != "__init__.py" for each in suite.rglob("*.py"))
        if not (has_asv_suite or suites.settings or settings.get("pytest") or settings.get("scripts")):
            yield self._create(suite / "__init__.py", "")
            yield self._create(suite / "example.py", (TEMPLATES / f"{self._library}_class.py").read_text())
            yield self._create(suite / "suites/__init__.py", _SUITES)
            if existing and "kernelwatch" not in config:
                setting = f'"kernelwatch": {json.dumps({"requirements": self._requirements})}'
                self.to_do.append(f"The example needs {setting} in {path.name}.")
        if suites.settings and not settings.get("python"):
            self.to_do.append(
                f'Add what these benchmarks import to "requirements" in {path.name}, '
                "or set KERNELWATCH_PYTHON to an interpreter in which they already run."
            )
        elif self._library != "numpy":
            self.to_do.append(
                f"This package uses {self._library}. To measure in the environment that you have, "
                "add `-E existing:PYTHON` to a command."
            )
        yield from self._add_workflows(path.parent, config, python)
        self.to_do += _what_the_workflows_lack(config, self._main_branch(), self._options)
        yield from self._ignore_outputs(path.parent)

    def _existing_config(self) -> Path | None:
        patterns = (f":(top,glob)**/{name}" for name in CONFIG_NAMES)
        listed = git(self._root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns)
        here = [self._folder / name for name in CONFIG_NAMES if (self._folder / name).is_file()]
        elsewhere = (self._root / name for name in listed.split("\0"))
        configs = here[:1] or [path for path in elsewhere if path.is_file()]
        if len(configs) > 1:
            names = ", ".join(map(self._shown, configs))
            raise BadInputError(f"there are several configurations ({names}); run this in the folder of one")
        return next(iter(configs), None)

    def _package_folder(self, config_path: Path | None) -> Path:
        return self._root / read_config(config_path).get("repo_subdir", "") if config_path else self._folder

    def _new_config(self, python: str | None, suites: FoundSuites) -> str:
        subdir = "/".join(self._folder.relative_to(self._root).parts)
        # asv would import any scripts already in benchmarks/. setuptools' discovery skips both names.
        suite = "asv_bench" if any((self._folder / "benchmarks").rglob("*.py")) else "benchmarks"
        repo = relpath(self._root, self._folder)
        name = _package_name(self._folder)
        requirements = list(dict.fromkeys([*self._requirements, *suites.requirements]))
        return new_config(
            name, repo, subdir, self._main_branch(), suite, requirements, python, suites.settings
        )

    def _main_branch(self) -> str:
        remote = git(self._root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD", check=False).strip()
        usual = git(self._root, "branch", "--list", "--format=%(refname:short)", "main", "master").split()
        current = git(self._root, "branch", "--show-current").strip()
        return remote.removeprefix("origin/") or next(iter(usual), current or "main")

    def _add_plugin(self, path: Path) -> str:
        config = read_config(path)
        if isinstance(config.get("plugins"), list) and PLUGIN in config["plugins"]:
            return f"kept     {self._shown(path)}"
        edited = with_plugin(path.read_bytes().decode(), config)
        if edited is None:
            self.to_do.append(f'Add "{PLUGIN}" to the list "plugins" in {self._shown(path)}.')
            return f"kept     {self._shown(path)}"
        _rewrite(path, edited)
        return f"added    the plugin to {self._shown(path)}"

    def _add_suites(self, path: Path, suites: dict[str, list[str]]) -> Iterator[str]:
        config = read_config(path)
        if not (new := {key: paths for key, paths in suites.items() if key not in _settings_in(config)}):
            return
        if edited := with_settings(path.read_bytes().decode(), config, new):
            _rewrite(path, edited)
            yield f"added    {' and '.join(map(json.dumps, new))} to {self._shown(path)}"
        else:
            self.to_do.append(f'Add {json.dumps(new)[1:-1]} under "kernelwatch" in {self._shown(path)}.')

    def _add_workflows(self, config_folder: Path, config: dict[str, Any], python: str) -> Iterator[str]:
        place = config_folder.relative_to(self._root).as_posix()
        configured = [str(each) for each in config.get("pythons", ())]
        pythons = pythons_to_set_up(
            [python if python.startswith(f"{each}.") else each for each in configured] or [python]
        )
        names_python = bool(_settings_in(config).get("python"))
        has_flags, kept = any(asdict(self._options).values()), []
        for name, text in workflow_files(
            self._options, place, self._main_branch(), pythons, names_python
        ).items():
            path = self._root / ".github/workflows" / name
            if has_flags and path.is_file() and path.read_bytes() != text.encode():
                kept.append(self._shown(path))
            yield self._create(path, text)
        if kept:
            self.to_do.append(
                f"The flags did not change {', '.join(kept)}; delete those, and run this again."
            )
        requirements = self._root / _REQUIREMENTS
        if not self._source and not requirements.exists():
            self.to_do.append(f"The workflows need to know where kernelwatch is: see {_REQUIREMENTS}.")
        source = self._source or "# kernelwatch @ git+https://HOST/PATH@COMMIT"
        yield self._create(requirements, f"{_HEADING}\n{source}\n")

    def _ignore_outputs(self, folder: Path) -> Iterator[str]:
        if git(folder, "check-ignore", ".asv/reports/latest.json", check=False):
            return
        # A project that commits its results keeps doing so.
        pattern = ".asv/reports/" if git(folder, "ls-files", ".asv") else ".asv/"
        path = folder / ".gitignore"
        before = path.read_bytes() if path.exists() else b""
        with path.open("ab") as file:
            if before and not before.endswith(b"\n"):
                file.write(b"\n")
            file.write(pattern.encode() + b"\n")
        yield f"added    {pattern} to {self._shown(path)}"

    def _create(self, path: Path, text: str) -> str:
        if os.path.lexists(path):
            return f"kept     {self._shown(path)}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
        return f"created  {self._shown(path)}"

    def _shown(self, path: Path) -> str:
        return relpath(path, self._folder)


def _settings_in(config: dict[str, Any]) -> dict[str, Any]:
    section = config.get("kernelwatch")
    return section if isinstance(section, dict) else {}


def _rewrite(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(text.encode())
        shutil.copymode(path, draft)


def _what_the_workflows_lack(config: dict[str, Any], branch: str, options: WorkflowOptions) -> Iterator[str]:
    if not {branch, f"origin/{branch}", "HEAD"} & set(config.get("branches", ["HEAD"])):
        yield f'The history workflow measures {branch}; add it to "branches", or the site will not show it.'
    python = options.python or _settings_in(config).get("python")
    if python and not (options.container or options.runner):
        yield f"GitHub's runners lack {python}; have the jobs `measure` create it, or see --runner."
    if not (python or options.container) and config.get("environment_type") not in (None, "virtualenv"):
        yield 'The workflows set up only Python; add what "environment_type" needs to them.'
    if options.runner:
        yield "Have GitHub require approval for all external contributors: see docs/github.md#forks."


def _package_name(folder: Path) -> str:
    if (folder / "pyproject.toml").exists():
        return str(read_pyproject(folder).get("project", {}).get("name", folder.name))
    if (folder / "setup.py").exists():
        return folder.name
    raise BadInputError(f"{folder} has no pyproject.toml or setup.py; run this where pip can build a package")


def _installed_from() -> str | None:
    """This copy's git address, as a requirement. A registry's package of this name is another one."""
    origin = json.loads(distribution("kernelwatch").read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or not re.match("https?://", origin["url"]):
        return None
    source = origin["vcs_info"]
    place = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"kernelwatch @ {source['vcs']}+{origin['url']}@{source['commit_id']}{place}"
