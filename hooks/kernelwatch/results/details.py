"""What asv's result files have no room for, in a file beside each."""

import json
import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kernelwatch.engine.case import Case, Outcome
from kernelwatch.engine.engine import Engine
from kernelwatch.errors import BadInputError
from kernelwatch.files import write_json
from kernelwatch.options import Options

FORMAT = 1
SUFFIX = ".kernelwatch"  # asv takes every .json file in a machine's folder for a result


class DetailsFile:
    def __init__(self, result_file: Path) -> None:
        self._path = result_file.with_suffix(SUFFIX)
        self._data: dict[str, Any] = {"format": FORMAT, "devices": {}, "cases": {}}
        if self._path.exists():
            self._data = read_details(self._path)

    def add_devices(self, engine: Engine, kinds: Iterable[str]) -> None:
        for kind in sorted(kinds):
            device = engine.device(kind)
            if not isinstance(device, str):
                ceilings = engine.ceilings(kind)
                self._data["devices"][kind] = asdict(device) | {"ceilings": ceilings and asdict(ceilings)}

    def add_cases(self, outcomes: Mapping[Case, Outcome], options: Options, cold_cache: bool) -> None:
        method = {
            "os": platform.platform(),
            "threads": options.threads,
            "cache": "cold" if cold_cache else "warm",
        }
        for case, outcome in outcomes.items():
            earlier = self._data["cases"].get(case.name, {})
            # These leave the stored time in place, so what describes it stays too.
            if outcome.is_failure or outcome.timing or earlier.get("status") != "ok":
                self._data["cases"][case.name] = _entry(case, outcome) | method

    def save(self) -> None:
        write_json(self._path, self._data)


def read_details(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(path.read_bytes())
    except ValueError as error:
        raise BadInputError(f"cannot read {path} ({error}); mend it or move it away") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise BadInputError(f"{path} is not in format {FORMAT}; a newer kernelwatch may have written it")
    return data


def _entry(case: Case, outcome: Outcome) -> dict[str, Any]:
    return {
        "benchmark": case.benchmark,
        "workload": case.workload,
        "params": case.params,
        "status": outcome.status,
        "reason": outcome.reason,
        "notes": outcome.notes,
        "output": outcome.output,
        "timer": outcome.timing and outcome.timing.timer,
        "host_seconds": outcome.timing and outcome.timing.host_seconds,
        "compile_seconds": outcome.compile_seconds,
        "transfer_seconds": outcome.transfer_seconds,
        "wall_seconds": outcome.wall_seconds,
        "flops": outcome.cost and float(outcome.cost.flops),
        "bytes": outcome.cost and float(outcome.cost.bytes),
        "libraries": outcome.libraries,
    }
