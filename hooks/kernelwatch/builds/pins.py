"""The versions that asv's matrix pins. A result is filed under them, so no installation may move them."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from kernelwatch.system.files import write_atomically

CONDA_TYPES = ("conda", "mamba", "rattler")


def requirements_in(environment: Any, changes: Mapping[str, str | None] | None = None) -> list[Requirement]:
    """The matrix's entries as pip's requirements, with some of them changed or, by None, left out."""
    found = []
    for name, pin in {
        **environment._base_requirements,
        **environment._requirements,
        **(changes or {}),
    }.items():
        if pin is not None:
            is_condas = environment.tool_name in CONDA_TYPES and not name.startswith("pip+")
            if re.match(r"=?\d", pin):  # to conda, 1.26 means any release of that series
                pin = "==" + (pin.strip("=.*") + ".*" if is_condas else pin.removeprefix("="))
            found += parsed([name.removeprefix("pip+") + pin])
    return found


def pins_of(environment: Any) -> list[Requirement]:
    """asv also lists the working tree's build tools, whose pins are not the matrix's."""
    tools = {name: None for name, pin in environment._base_requirements.items() if not pin}
    return [each for each in requirements_in(environment, tools) if each.specifier]


def parsed(lines: Iterable[str]) -> list[Requirement]:
    """Passes over what names no package of pip's, such as an option or one of conda's build strings."""
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            found.append(Requirement(re.split(r"(^|\s)(#|--hash|\\$)", line)[0].strip()))
    return found


def holding(pins: Iterable[Requirement], folder: Path) -> dict[str, str]:
    """The variable that makes every pip keep to these, also one that a user's command starts."""
    lines = (f"{each.name}{each.specifier}{f'; {each.marker}' * bool(each.marker)}\n" for each in pins)
    if not (text := "".join(lines).encode()):
        return {}
    write_atomically(path := folder / f"pins-{hashlib.sha256(text).hexdigest()[:12]}.txt", text)
    return {"PIP_CONSTRAINT": f"{os.environ.get('PIP_CONSTRAINT', '')} {path.as_uri()}".strip()}
