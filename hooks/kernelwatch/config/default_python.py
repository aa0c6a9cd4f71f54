"""The setting `python`, which stands for `-E existing:PYTHON` wherever `-E` is left out."""

import os
from collections.abc import Sequence
from pathlib import Path

from kernelwatch.config.project import existing_python
from kernelwatch.config.settings import Settings

_VARIABLE = "KERNELWATCH_PYTHON"


def with_default_python(specs: Sequence[str], settings: Settings, config_folder: Path) -> list[str]:
    """The values of `-E`. A chosen toolchain is an environment of its own, so it wins over the setting."""
    if specs or not settings.python or settings.toolchain:
        return list(specs)
    source = _VARIABLE if is_python_from_a_variable() else "kernelwatch.python in asv.conf.json"
    python = _from_folder(settings.python, config_folder)
    return [f"existing:{existing_python(f'existing:{python}', f'{source}: {python}')}"]


def is_python_from_a_variable() -> bool:
    return bool(os.environ.get(_VARIABLE))


def make_python_variable_absolute() -> None:
    """Commands change to the folder of asv.conf.json, but the path was typed in the current one."""
    if python := os.environ.get(_VARIABLE):
        os.environ[_VARIABLE] = _from_folder(python, Path.cwd())


def _from_folder(python: str, folder: Path) -> str:
    """A bare name is left for the search along PATH."""
    return str(folder / os.path.expanduser(python)) if "/" in python else python  # noqa: PTH111
