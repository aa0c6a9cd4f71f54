"""A sanitised copy of the results, from which asv builds its own pages."""

import math
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kernelwatch.history.publishable import PublishableResults
from kernelwatch.history.storage.result_file import ASV_FORMAT, MACHINE_FILE, SUITE_FILE, ResultFile
from kernelwatch.system.files import write_json

# asv's pages paste names into HTML in some places and not in others, so no escape would suit them all.
_LOOKALIKES = str.maketrans('<>"', "\u2039\u203a\u201d")
_BRACKETS = str.maketrans("()", "[]")  # its feed takes a parenthesis in a name for the parameters' start
_LONGEST_NAME_BYTES = 230


def save_for_asv(inputs: PublishableResults, folder: Path) -> None:
    """Writes the copy to `folder`. It blanks values in `inputs`' rows; the dashboard has its own copies."""
    _blank_other_timers(inputs)
    suite = {
        _benchmark(name): each | _inert_fields(each, "pretty_name") | {"name": _benchmark(name)}
        for name, each in inputs.suite.items()
    }
    write_json(folder / SUITE_FILE, suite | {"version": ASV_FORMAT})
    for name, fields in inputs.machines.items():
        write_json(folder / _inert(name) / MACHINE_FILE, fields | _inert_fields(fields, *fields))
    for result in inputs.results:
        params = result.header["params"]
        header = result.header | {"params": params | _inert_fields(params, *params)}
        rows = {_benchmark(name): row for name, row in result.rows.items()}
        ResultFile(Path(_inert(result.machine), result.path.name), header, rows).save(folder)


def _blank_other_timers(inputs: PublishableResults) -> None:
    """Blanks the values of earlier timers, since asv would report a change of timer as a regression."""
    dates = {result.commit: result.header["date"] for result in inputs.results}
    for points in inputs.history.points.values():
        by_version = defaultdict(list)
        for point in points:
            if point.conditions.timer and point.value is not None:
                by_version[point.conditions.version].append(point)
        for timed in by_version.values():
            current = max(timed, key=lambda point: dates[point.commit]).conditions.timer
            for point in timed:
                if point.conditions.timer != current:
                    point.row["result"][point.position] = math.nan


def _benchmark(name: str) -> str:
    """asv makes a file's name of it, and a test's may be too long for that."""
    if len(encoded := (name := _inert(name).translate(_BRACKETS)).encode()) <= _LONGEST_NAME_BYTES:
        return name
    return f"{encoded[: _LONGEST_NAME_BYTES - 20].decode(errors='ignore')}...{zlib.crc32(encoded):08x}"


def _inert(text: str) -> str:
    return text.translate(_LOOKALIKES)


def _inert_fields(fields: Mapping[str, Any], *keys: str) -> dict[str, str]:
    return {key: _inert(fields[key]) for key in keys if isinstance(fields.get(key), str)}
