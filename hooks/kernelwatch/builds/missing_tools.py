"""The build requirements that a user's own environment lacks. They go into the cache, and not into it."""

import hashlib
import subprocess
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

from kernelwatch.system.files import replacing_folder


def build_requirements(source: Path) -> list[str] | None:
    """Those of the pyproject.toml in `source`, if it has a list of them."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # pip says what is wrong with the file
        text = (source / "pyproject.toml").read_text("utf-8-sig")
        return list(map(str, tomllib.loads(text)["build-system"]["requires"]))
    return None


def unmet_requirements(source: Path, path: Sequence[str], version: Sequence[int]) -> list[str]:
    """For a Python of that version and import path."""
    unmet, python = [], {"python_version": ".".join(map(str, version))}
    with suppress(ValueError):
        for wanted in map(Requirement, build_requirements(source) or ()):
            found = next(iter(distributions(name=wanted.name, path=list(path))), None)
            is_met = found and wanted.specifier.contains(found.version, prereleases=True)
            if not is_met and (not wanted.marker or wanted.marker.evaluate(python)):
                unmet.append(str(wanted))
    return unmet


def fetch_tools(requirements: Sequence[str], python: str, name: str, cache_dir: Path) -> Path | None:
    """Their folder, or None without a network. `python` has pip, and `name` tells it from other Pythons."""
    folder = (
        cache_dir / "lent" / f"tools-{hashlib.sha256(repr([name, requirements]).encode()).hexdigest()[:12]}"
    )
    with suppress(subprocess.CalledProcessError):
        if not folder.exists():
            with replacing_folder(folder) as draft:
                command = [python, "-B", "-m", "pip", "install", "--retries=1", f"--target={draft}"]
                subprocess.run([*command, *requirements], input=b"", capture_output=True, check=True)
        return folder
    return None
