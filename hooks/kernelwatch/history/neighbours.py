"""What is stored of the commits around one that is being measured, the nearest first."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelwatch.history.series import hardware_of
from kernelwatch.history.storage.details import Details, DetailsFile
from kernelwatch.history.storage.modes import first_file
from kernelwatch.history.storage.result_file import MACHINE_FILE, Params, ResultFile, is_skip
from kernelwatch.history.storage.row_joins import cells_of
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError

_PREFIX = 8  # the digits of a hash that start a result file's name


class Neighbour:
    """One commit's stored results, read lazily. A file that cannot be read counts as empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None  # why a file could not be read
        self._cells: dict[str, dict[Params, dict[str, Any]]] = {}

    @cached_property
    def result(self) -> ResultFile:
        try:
            return ResultFile.read(self.path)
        except BadInputError as error:
            self.damage = str(error)
            return ResultFile(self.path, {"commit_hash": ""}, {})

    @cached_property
    def details(self) -> Details:
        try:
            return DetailsFile(self.path).stored
        except BadInputError as error:
            self.damage = str(error)
            return Details()

    def _cell(self, benchmark: str, params: Params) -> dict[str, Any]:
        """What one case has in each column of asv's row."""
        if benchmark not in self._cells:
            self._cells[benchmark] = cells_of(self.result.rows.get(benchmark, {"params": [[]]}))
        return self._cells[benchmark].get(params, {})

    def has_time(self, case: Case, version: str | None) -> bool:
        value = self._cell(case.benchmark, case.asv_params).get("result")
        is_good = value is not None and not is_skip(value)
        return is_good and self.result.rows[case.benchmark].get("version") == version


def neighbours_of(result_file: Path, nearest_first: Sequence[str]) -> list[Neighbour]:
    """This environment's results, nearest commit first, from this machine and then from like hardware."""
    ranks = {commit[:_PREFIX]: rank for rank, commit in reversed(list(enumerate(nearest_first)))}
    files = (path for folder in _alike(result_file.parent) for path in folder.glob("*.json"))
    paths = [path for path in files if first_file(path).name[_PREFIX:] == result_file.name[_PREFIX:]]

    def distance(path: Path) -> tuple[int, bool, float]:
        return (
            ranks.get(path.name[:_PREFIX], len(nearest_first)),
            path.parent != result_file.parent,
            -path.stat().st_mtime,
        )

    return list(map(Neighbour, sorted(paths, key=distance)))


def _alike(machine: Path) -> Iterator[Path]:
    hardware = _hardware_in(machine)
    return (folder for folder in machine.parent.glob("*/") if _hardware_in(folder) == hardware)


def _hardware_in(folder: Path) -> tuple[str, ...]:
    with suppress(OSError, ValueError, TypeError):
        return hardware_of(json.loads((folder / MACHINE_FILE).read_bytes()) | {"machine": folder.name})
    return (folder.name,)
