"""The versions that asv's matrix pins. A result is filed under them, so no installation may move them."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from kernelwatch.builds.asv_services import EnvironmentHandle, Matrix
from kernelwatch.system.files import write_atomically

CONDA_TYPES = ("conda", "mamba", "rattler")


def requirements_in(matrix: Matrix, tool: str) -> list[Requirement]:
    """The matrix's packages as pip's requirements."""
    requirements = []
    for (kind, name), pin in matrix.items():
        if kind == "req" and pin is not None:
            is_condas = tool in CONDA_TYPES and not name.startswith("pip+")
            if re.match(r"=?\d", pin):  # to conda, 1.26 means any release of that series
                pin = "==" + (pin.strip("=.*") + ".*" if is_condas else pin.removeprefix("="))
            requirements += parse_requirements([name.removeprefix("pip+") + pin])
    return requirements


def pins_of(handle: EnvironmentHandle) -> list[Requirement]:
    """The matrix's pins, without those of the build tools that asv adds from the working tree."""
    matrix = handle.matrix | {("req", name): None for name in handle.implicit}
    return [each for each in requirements_in(matrix, handle.tool) if each.specifier]


def parse_requirements(lines: Iterable[str]) -> list[Requirement]:
    """Parses the lines, skipping what is no pip requirement, such as an option or a conda build string."""
    requirements = []
    for line in lines:
        with suppress(InvalidRequirement):
            requirements.append(Requirement(re.split(r"(^|\s)(#|--hash|\\$)", line)[0].strip()))
    return requirements


def pip_constraints(pins: Iterable[Requirement], folder: Path) -> dict[str, str]:
    """The PIP_CONSTRAINT that makes every pip obey the pins, even one that a user's command starts."""
    if not (text := "".join(map(_as_constraint, pins)).encode()):
        return {}
    write_atomically(path := folder / f"pins-{hashlib.sha256(text).hexdigest()[:12]}.txt", text)
    return {"PIP_CONSTRAINT": f"{os.environ.get('PIP_CONSTRAINT', '')} {path.as_uri()}".strip()}


def _as_constraint(pin: Requirement) -> str:
    """The pin as a line of a constraints file, in which pip allows no extras."""
    return f"{pin.name}{pin.specifier}; {pin.marker}\n" if pin.marker else f"{pin.name}{pin.specifier}\n"
