"""Joining folders of asv results, case by case."""

import filecmp
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelwatch.history.storage import result_file
from kernelwatch.history.storage.commit_results import CommitResults
from kernelwatch.history.storage.details import SUFFIX, DetailsFile
from kernelwatch.history.storage.durations import durations_in, record_durations
from kernelwatch.history.storage.result_file import MACHINE_FILE, ResultFile
from kernelwatch.history.storage.writer import store_results
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.shards import Shard
from kernelwatch.system.documents import read_versioned
from kernelwatch.system.files import write_atomically


@dataclass
class Merged:
    files: int = 0
    problems: list[str] = field(default_factory=list)  # files passed over, and shards that are missing


def results_folders(places: Sequence[Path]) -> list[Path]:
    """Every folder of asv results at or below these places."""
    machines = (path for place in places for path in sorted(place.rglob(f"*/{MACHINE_FILE}")))
    return list(dict.fromkeys(path.parents[1] for path in machines))


def merge_results(sources: Sequence[Path], target: Path) -> Merged:
    """Merges the sources into `target` without changing them. An unreadable file is named and left out."""
    merged = Merged()
    durations: dict[str, float] = {}
    shards: dict[str, set[str]] = defaultdict(set)
    for source in sources:
        for path in sorted(result_file.result_paths(source), key=lambda each: (each.parent, each.stem)):
            try:
                if joined := _merge_file(path, target):
                    result, details = joined
                    merged.files += 1
                    shards[result.commit].update(details.stored.shards)
                    for name, seconds in durations_in(result, details.stored).items():
                        durations[name] = seconds or durations.get(name, seconds)
            except BadInputError as error:
                merged.problems.append(f"passed over: {error}")
        try:
            _take_suite(source / result_file.SUITE_FILE, target / result_file.SUITE_FILE)
        except BadInputError as error:
            merged.problems.append(f"passed over: {error}")
    if durations:
        record_durations(target, durations)
    for commit, arrived in shards.items():
        merged.problems += _missing_shards(commit, arrived, target)
    return merged


def _merge_file(path: Path, target: Path) -> tuple[ResultFile, DetailsFile] | None:
    """Merges one result file and returns its contents, or None if the target has the same file already."""
    stored_path = target / path.parent.name / path.name
    if all(_are_equal(path.with_suffix(each), stored_path.with_suffix(each)) for each in (".json", SUFFIX)):
        return None
    incoming = CommitResults(ResultFile.read(path), DetailsFile(path))
    machine = path.with_name(MACHINE_FILE)
    store_results(incoming, stored_path, machine.read_bytes() if machine.exists() else None)
    return incoming.result, incoming.details


def _are_equal(one: Path, other: Path) -> bool:
    return one.exists() == other.exists() and (not one.exists() or filecmp.cmp(one, other, shallow=False))


def _take_suite(source: Path, target: Path) -> None:
    if source.exists() and source != target:
        read_versioned(source, "asv's list of benchmarks", "version", result_file.ASV_FORMAT)
        write_atomically(target, source.read_bytes())


def _missing_shards(commit: str, arrived: set[str], target: Path) -> Iterator[str]:
    """A message for the commit's missing shards. Hosted runners differ, so all machines are searched."""
    shards = set(arrived)
    for path in target.glob(f"*/{commit[:8]}-*.json") if arrived and commit[:8].isalnum() else ():
        try:
            shards.update(DetailsFile(path).stored.shards)
        except BadInputError as error:
            yield f"passed over: {error}"
    for count in sorted({Shard.parse(each).count for each in arrived}):
        if missing := Shard.missing(shards, count):
            yield f"{commit[:10]} lacks shard {missing}"
