"""Which versions of Python a package allows, and so which ones the workflows set up."""

import configparser
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from kernelwatch.model.errors import BadInputError
from kernelwatch.system.documents import reading

_OLDEST_FOR_HARNESS = 11
_MINORS = (*range(_OLDEST_FOR_HARNESS, 30), 10)  # in order of preference; a worker runs on 3.10 too
_LATEST_PATCH = 99  # a workflow that names no patch gets the latest
_IN_SETUP_PY = re.compile(
    r"""^[^#\n]*\bpython_requires["']?\s*[=:]\s*["']([^"'{}%]+)["']\s*[,)}\n]""", re.MULTILINE
)


def read_pyproject(folder: Path) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    with reading(path):
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}


def allowed_pythons(folder: Path) -> SpecifierSet:
    """What the package in this folder declares. Nothing is run to find out."""
    with reading(folder / "pyproject.toml"):
        if declared := _in_pyproject(read_pyproject(folder)):
            return SpecifierSet(declared)
    with reading(path := folder / "setup.cfg"):
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read(path, encoding="utf-8-sig")
        except configparser.Error as error:
            raise ValueError(str(error).splitlines()[0]) from None
        if declared := parser.get("options", "python_requires", fallback=""):
            return SpecifierSet(declared.partition("#")[0])
    with reading(path := folder / "setup.py"):
        found = _IN_SETUP_PY.search(path.read_text(errors="replace")) if path.exists() else None
        return SpecifierSet(found[1] if found else "")


def _in_pyproject(pyproject: dict[str, Any]) -> str:
    poetry = pyproject.get("tool", {}).get("poetry", {}).get("dependencies", {}).get("python", "")
    declared = str(pyproject.get("project", {}).get("requires-python", ""))
    return declared or ",".join(
        map(_from_poetry, re.findall(r"([<>=!~^]*)\s*(\d[\w.*]*)", str(poetry).split("|")[-1]))
    )


def _from_poetry(clause: tuple[str, str]) -> str:
    operator, version = clause
    if operator in ("", "~"):
        return f"=={'.'.join(version.removesuffix('.*').split('.')[:2])}.*"
    return {"^": ">=", "=": "=="}.get(operator, operator) + version


def preferred_python(allowed: SpecifierSet) -> str:
    """The oldest version that kernelwatch runs on too, or else 3.10. It has a patch only if it must."""
    for minor in _MINORS:
        if f"3.{minor}.{_LATEST_PATCH}" in allowed:
            return f"3.{minor}"
        for patch in reversed(range(_LATEST_PATCH)):
            if f"3.{minor}.{patch}" in allowed:
                return f"3.{minor}.{patch}"
    raise BadInputError(f"the package requires Python {allowed}, and kernelwatch measures in 3.10 or later")


def pythons_to_set_up(measured: Sequence[str]) -> list[str]:
    """The measured versions, and last the one that runs kernelwatch, which is one of them if possible."""
    versions = [each for each in measured if re.fullmatch(r"3(\.\d+){1,2}", each)]
    suitable = (each for each in versions if int(each.split(".")[1]) >= _OLDEST_FOR_HARNESS)
    for_harness = next(suitable, f"3.{_OLDEST_FOR_HARNESS}")
    return [*(each for each in versions if each != for_harness), for_harness]
