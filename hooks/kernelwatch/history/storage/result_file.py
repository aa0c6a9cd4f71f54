"""asv's result file, read with every value checked, since asv itself trusts them all."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from kernelwatch.model.errors import BadInputError
from kernelwatch.system.documents import read_versioned, reading
from kernelwatch.system.files import write_atomically

ASV_FORMAT, MACHINE_FORMAT = 2, 1
SUITE_FILE = "benchmarks.json"
MACHINE_FILE = "machine.json"

Params = tuple[str, ...]  # each as its repr
ResultRow = dict[str, Any]  # one benchmark, by column
_Milliseconds = Annotated[float, Field(ge=0, lt=1e14)]  # since 1970, within the years that Python has
_Numbers = list[float | None] | None


class _Document(BaseModel):
    model_config = ConfigDict(strict=True)

    commit_hash: str
    env_name: str
    date: _Milliseconds
    python: str
    params: dict[str, str | float | None]
    requirements: dict[str, Any]
    env_vars: dict[str, str | None] = {}
    durations: dict[str, float | None] = {}
    result_columns: list[str]
    results: dict[str, list[Any]]


class _Row(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    result: list[float | bool | None] | None = None
    params: list[list[str]]
    version: str | None = None
    started_at: _Milliseconds | None = None
    duration: float | None = None
    stats_ci_99_a: _Numbers = None
    stats_ci_99_b: _Numbers = None
    stats_q_25: _Numbers = None
    stats_q_75: _Numbers = None
    stats_number: _Numbers = None
    stats_repeat: _Numbers = None
    samples: list[Any] | None = None
    profile: Any = None


_COLUMNS = tuple(_Row.model_fields)  # in asv's order
STATISTICS = tuple(column for column in _COLUMNS if column.startswith("stats_"))
PER_CASE = ("result", *STATISTICS, "samples")
_ROWS = TypeAdapter(dict[str, _Row])
_MOST_CASES = 100_000  # of one benchmark


@dataclass
class ResultFile:
    """One commit, on one machine, in one environment. A result of None is a failure, and NaN a skip."""

    path: Path
    header: dict[str, Any]
    rows: dict[str, ResultRow]

    @classmethod
    def of(cls, path: Path, document: dict[str, Any]) -> "ResultFile":
        header = dict(document)
        columns, stored = header.pop("result_columns"), header.pop("results")
        return cls(
            path, header, {name: dict(zip(columns, row, strict=False)) for name, row in stored.items()}
        )

    @classmethod
    def read(cls, path: Path, is_checked: bool = True) -> "ResultFile":
        """Reads the file. Without `is_checked` it accepts whatever asv does, such as text as a value."""
        header = read_versioned(path, "a result file of asv", "version", ASV_FORMAT)
        if not is_checked:
            return cls.of(path, header)
        with reading(path):
            _Document.model_validate(header)
            result = cls.of(path, header)
            _ROWS.validate_python(result.rows)
        for name, row in result.rows.items():
            count = math.prod(map(len, row["params"]))
            if count > _MOST_CASES:
                raise BadInputError(f"{path}: {name} has {count} cases; the limit is {_MOST_CASES}")
            if any(row.get(column) is not None and len(row[column]) != count for column in PER_CASE):
                raise BadInputError(f"{path}: {name} does not have one value for each of its {count} cases")
        if header["params"].get("machine") != path.parent.name:
            raise BadInputError(f"{path} is of the machine {header['params'].get('machine')!r}")
        return result

    @property
    def commit(self) -> str:
        return str(self.header["commit_hash"])

    @property
    def machine(self) -> str:
        return self.path.parent.name

    def save(self, results_dir: Path) -> None:
        write_atomically(results_dir / self.machine / self.path.name, self.as_bytes())

    def as_bytes(self) -> bytes:
        results = {name: [row.get(column) for column in _COLUMNS] for name, row in self.rows.items()}
        for values in results.values():
            while values[-1] is None:
                values.pop()
        return json.dumps(self.header | {"result_columns": _COLUMNS, "results": results}).encode()


def result_paths(results_dir: Path) -> list[Path]:
    paths = (path for folder in results_dir.glob("*/") for path in folder.glob("*.json"))
    return sorted(path for path in paths if path.name != MACHINE_FILE)


def cases_of(row: ResultRow) -> Iterator[Params]:
    return itertools.product(*row["params"])


def is_skip(value: float | None) -> bool:
    return isinstance(value, float) and math.isnan(value)
