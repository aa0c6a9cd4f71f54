"""The environment in which pip isolates a build, kept instead of being filled again for every commit."""

import hashlib
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelwatch.builds.missing_tools import build_requirements
from kernelwatch.measuring.interpreter import probe

_WITHOUT_A_LIST = ["setuptools>=40.8.0", "wheel"]  # what pip takes where pyproject.toml names no tools
_KEPT = 4


def isolated_source(command: Sequence[str], variables: Mapping[str, str], cwd: Path) -> Path | None:
    """The one project that this command builds in isolation, if that is all that it does."""
    words = list(command[2:] if list(command[:2]) == ["python", "-m"] else command)
    if words[:2] != ["pip", "wheel"] or "--no-deps" not in words or "PIP_NO_BUILD_ISOLATION" in variables:
        return None
    rest, others = iter(words[2:]), []
    for word in rest:
        if word in ("-w", "--wheel-dir"):
            next(rest, None)
        elif word not in ("--no-deps", "-v", "--verbose", "-q", "--quiet"):
            others.append(word)
    source = cwd / others[0] if len(others) == 1 else None
    return source if source and (source / "pyproject.toml").is_file() else None


def tools_for(source: Path, python: str, variables: Mapping[str, str], shelf: Path) -> Path | None:
    """A Python with the project's build requirements and nothing else; None if it cannot be had."""
    listed = build_requirements(source)
    wanted = _WITHOUT_A_LIST if listed is None else listed
    settings = sorted((name, value) for name, value in variables.items() if name.startswith("PIP_"))
    files = (Path(word.removeprefix("file://")) for _, value in settings for word in value.split())
    texts = [each.read_bytes() for each in files if each.is_file()]  # such as constraints
    folder = shelf / hashlib.sha256(ascii([wanted, settings, texts]).encode()).hexdigest()[:12]
    own, finished = folder / "bin/python", folder / "finished"
    if any("@" in each for each in wanted):  # what lies at an address may change
        return None
    if not finished.exists():
        earlier = sorted(shelf.glob("*"), key=lambda each: -each.stat().st_mtime)
        for each in (folder, *earlier[_KEPT - 1 :]):
            shutil.rmtree(each, ignore_errors=True)
        try:
            _run([python, "-m", "venv", "--without-pip", str(folder)], variables)
            (next(folder.glob("lib/*/site-packages")) / "pip").symlink_to(Path(probe(python).packages, "pip"))
            _run([str(own), "-m", "pip", "install", "--", *wanted], variables)
        except subprocess.CalledProcessError:  # the build itself will say why
            return None
        finished.touch()
    return own


def _run(command: list[str], variables: Mapping[str, str]) -> None:
    apart = {name: value for name, value in variables.items() if name != "PYTHONPATH"} | {"PIP_USER": "false"}
    subprocess.run(command, env=apart, input=b"", capture_output=True, check=True)
