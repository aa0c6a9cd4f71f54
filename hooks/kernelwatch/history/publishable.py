"""The results that can be published. A damaged file is named and left out, and the rest are kept."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from kernelwatch.history.series import History
from kernelwatch.history.storage import result_file
from kernelwatch.history.storage.details import Details, DetailsFile
from kernelwatch.history.storage.result_file import (
    ASV_FORMAT,
    MACHINE_FILE,
    MACHINE_FORMAT,
    STATISTICS,
    SUITE_FILE,
    ResultFile,
)
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.documents import read_versioned, reading

# asv's step detector allocates without end once a sum or a weight overflows.
_LARGEST, _SMALLEST = 1e100, 1e-100


class _Benchmark(BaseModel):
    name: str
    params: list[list[str]]
    param_names: list[str]
    unit: str = ""


class PublishableResults:
    def __init__(
        self, results_dir: Path, known_commits: Collection[str], wanted: Collection[str] | None
    ) -> None:
        self.warnings: list[str] = []
        self.suite = _read_suite(results_dir)
        self.history = History(self.suite)
        self.results: list[ResultFile] = []
        self.machines: dict[str, dict[str, Any]] = {}
        for path in result_file.result_paths(results_dir):
            try:
                result = ResultFile.read(path)
                if result.commit not in known_commits and result.commit[:8] != path.name[:8]:
                    raise BadInputError(f"{path} is of another commit than its name says")
            except BadInputError as error:
                self._pass_over(error)
                continue
            if result.commit not in known_commits:
                lacking = f"{path} is of the commit {result.commit[:10]}, which this clone lacks"
                self.warnings.append(f"Passed over: {lacking}")
            elif wanted is None or result.commit in wanted:
                self._add(result)
        self.history.separate_modes()

    def _pass_over(self, error: BadInputError) -> None:
        self.warnings.append(f"Passed over: {error}")
        self.history.damaged.append(str(error))

    def _add(self, result: ResultFile) -> None:
        if spoilt := ", ".join(_make_finite(result)):
            self.warnings.append(f"{result.path}: {spoilt} holds an infinite value, shown as a failure")
        try:
            details = DetailsFile(result.path).stored
        except BadInputError as error:
            self._pass_over(error)
            details = Details()
        if result.machine not in self.machines:
            self.machines[result.machine] = self._machine_of(result)
        self.results.append(result)
        self.history.add(result, details, self.machines[result.machine])

    def _machine_of(self, result: ResultFile) -> dict[str, Any]:
        """The machine's fields, from machine.json or, if that is unreadable, from the result's own copy."""
        path = result.path.with_name(MACHINE_FILE)
        try:
            fields = read_versioned(path, "a machine", "version", MACHINE_FORMAT)
        except BadInputError as error:
            self._pass_over(error)
            fields = result.header["params"]
        text = {key: str(value) for key, value in fields.items()}
        return text | {"machine": result.machine, "version": MACHINE_FORMAT}


def _read_suite(results_dir: Path) -> dict[str, Any]:
    path = results_dir / SUITE_FILE
    if not path.exists():
        raise BadInputError(f"there are no results in {results_dir}; `asv run` makes some")
    try:
        stored = read_versioned(path, "asv's list of benchmarks", "version", ASV_FORMAT)
        del stored["version"]
        with reading(path):
            TypeAdapter(dict[str, _Benchmark]).validate_python(stored)
    except BadInputError as error:
        raise BadInputError(f"{error}. `asv run --bench just-discover` writes it anew") from None
    return stored


def _make_finite(result: ResultFile) -> Iterator[str]:
    """Blanks extreme values, drops samples and profiles, and yields each benchmark that lost a result."""
    for name, row in result.rows.items():
        row.pop("samples", None)
        row.pop("profile", None)
        values = row.get("result") or ()
        if any(value and abs(value) > _LARGEST for value in values):
            row["result"] = [None if value and abs(value) > _LARGEST else value for value in values]
            yield name
        for column in filter(row.get, STATISTICS):
            row[column] = [
                each if not each or _SMALLEST < abs(each) < _LARGEST else None for each in row[column]
            ]
