"""The files that `kernelwatch init` adds. What exists is kept."""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from importlib.metadata import distribution
from os.path import relpath
from pathlib import Path
from typing import Any

from kernelwatch.cli.scaffolding.configuration import PLUGIN, new_config, with_plugin
from kernelwatch.cli.scaffolding.libraries import library_used_in
from kernelwatch.config.project import CONFIG_NAMES, read_config
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.documents import reading
from kernelwatch.system.files import replacing
from kernelwatch.system.git import git

_TEMPLATES = Path(__file__).with_name("templates")
_REQUIREMENTS = ".github/kernelwatch-requirements.txt"
_SUITES = '''"""Each OpenCL suite in this folder, a YAML file, becomes benchmarks."""

from kernelwatch import load_suites

load_suites(__name__)
'''
_HEADING = "# What the workflows install: a git address with a commit, or a wheel's path from the root."


class Scaffold:
    def __init__(self, folder: Path, source: str | None) -> None:
        top = git(folder, "rev-parse", "--show-toplevel", check=False).removesuffix("\n")
        if not top:
            raise BadInputError(f"{folder} is not in a git repository; run `git init` first")
        self._folder, self._root = folder.resolve(), Path(top).resolve()
        self._source = source or _installed_from()
        self._library = library_used_in(self._folder)
        self._requirements = list(dict.fromkeys(["numpy", self._library]))
        self.to_do: list[str] = []

    def build(self) -> Iterator[str]:
        """Writes the files, and yields a line on each."""
        existing = self._existing_config()
        path = existing or self._folder / CONFIG_NAMES[0]
        yield self._add_plugin(path) if existing else self._create(path, self._new_config())
        config = read_config(path)
        suite = path.parent / config.get("benchmark_dir", "benchmarks")
        # A suite that asv already runs needs no example in its history.
        if not existing or not any(each.name != "__init__.py" for each in suite.rglob("*.py")):
            yield self._create(suite / "__init__.py", "")
            yield self._create(suite / "example.py", (_TEMPLATES / f"{self._library}_class.py").read_text())
            yield self._create(suite / "suites/__init__.py", _SUITES)
            if existing and "kernelwatch" not in config:
                setting = f'"kernelwatch": {json.dumps({"requirements": self._requirements})}'
                self.to_do.append(f"The example needs {setting} in {path.name}.")
        if self._library != "numpy":
            self.to_do.append(
                f"This package uses {self._library}. To measure in the environment that you have, "
                "add `-E existing:PYTHON` to a command."
            )
        yield from self._add_workflows(path.parent)
        self.to_do += _what_the_workflows_lack(config, self._main_branch())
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

    def _new_config(self) -> str:
        subdir = "/".join(self._folder.relative_to(self._root).parts)
        # asv would import any scripts already in benchmarks/. setuptools' discovery skips both names.
        suite = "asv_bench" if any((self._folder / "benchmarks").rglob("*.py")) else "benchmarks"
        repo = relpath(self._root, self._folder)
        name = _package_name(self._folder)
        return new_config(name, repo, subdir, self._main_branch(), suite, self._requirements)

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
        with replacing(path) as draft:
            draft.write_bytes(edited.encode())
            shutil.copymode(path, draft)
        return f"added    the plugin to {self._shown(path)}"

    def _add_workflows(self, config_folder: Path) -> Iterator[str]:
        place = config_folder.relative_to(self._root).as_posix()
        for template in sorted(_TEMPLATES.glob("*.yml")):
            text = template.read_text().replace("[main]", json.dumps([self._main_branch()]))
            text = text.replace("working-directory: . #", f"working-directory: {json.dumps(place)} #")
            yield self._create(self._root / ".github/workflows" / template.name, text)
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


def _what_the_workflows_lack(config: dict[str, Any], branch: str) -> Iterator[str]:
    if not {branch, f"origin/{branch}", "HEAD"} & set(config.get("branches", ["HEAD"])):
        yield f'The history workflow measures {branch}; add it to "branches", or the site will not show it.'
    other_pythons = set(config.get("pythons", ())) - {"3.11"}
    if other_pythons or config.get("environment_type") not in (None, "virtualenv"):
        yield 'The workflows set up Python 3.11 only; add what "environment_type" and "pythons" need to them.'


def _package_name(folder: Path) -> str:
    path = folder / "pyproject.toml"
    if path.exists():
        with reading(path):
            described = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return str(described.get("project", {}).get("name", folder.name))
    if (folder / "setup.py").exists():
        return folder.name
    raise BadInputError(f"{folder} has no pyproject.toml or setup.py; run this where pip can build a package")


def _installed_from() -> str | None:
    """This copy's git address, as a requirement. A registry's package of this name is another one."""
    origin = json.loads(distribution("kernelwatch").read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or not re.match("https?://", origin["url"]):
        return None
    return f"kernelwatch @ {origin['vcs_info']['vcs']}+{origin['url']}@{origin['vcs_info']['commit_id']}"
