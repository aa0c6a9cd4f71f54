"""How long each case took, by which shards are balanced.

Every shard must see the same figures, so a sharded run never writes them: `merge` and whole runs do.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter

from kernelwatch.history.storage.details import Details
from kernelwatch.history.storage.result_file import ResultFile
from kernelwatch.measuring.ceilings_cache import Amount
from kernelwatch.model.cases import error_series
from kernelwatch.system.documents import read_versioned, reading
from kernelwatch.system.files import write_json
from kernelwatch.system.locks import locked_results

DURATIONS_FORMAT = 1
FILE = "durations.kernelwatch"
_SECONDS = TypeAdapter(dict[str, Amount])


def read_durations(results_dir: Path) -> dict[str, float]:
    path = results_dir / FILE
    if not path.exists():
        return {}
    stored = read_versioned(path, "a file of durations", "format", DURATIONS_FORMAT)
    with reading(path):
        return _SECONDS.validate_python(stored.get("seconds"))


def record_durations(results_dir: Path, seconds: Mapping[str, float]) -> None:
    """Updates the stored durations. A zero, as from a machine that skips the case, replaces none."""
    with locked_results(results_dir):
        durations = read_durations(results_dir)
        durations |= {name: round(each, 3) for name, each in seconds.items() if each or name not in durations}
        write_json(
            results_dir / FILE, {"format": DURATIONS_FORMAT, "seconds": dict(sorted(durations.items()))}
        )


def durations_in(result: ResultFile, details: Details) -> dict[str, float]:
    """The seconds of each unit that is assigned to a shard: a timing class's record, or a plain benchmark."""
    seconds: dict[str, float] = defaultdict(float)
    for each in details.cases.values():
        seconds[each.case.record_name] += 0.0 if each.status == "skipped" else each.wall_seconds
    timed = {each.benchmark for each in details.cases.values()}
    of_classes = timed | set(map(error_series, timed))
    for name, row in result.rows.items():
        if name not in of_classes and 0 < (row.get("duration") or 0) < math.inf:
            seconds[name] = row["duration"]
    return dict(seconds)
