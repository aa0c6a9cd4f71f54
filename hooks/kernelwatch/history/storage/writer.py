"""The one writer of results. `asv run`, `asv continuous` and `kernelwatch merge` all store through here."""

import itertools
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from kernelwatch.builds.asv_services import Log
from kernelwatch.history.paired_ratios import Pairing
from kernelwatch.history.storage.commit_results import CommitResults, StoredKey
from kernelwatch.history.storage.details import DetailsFile
from kernelwatch.history.storage.result_file import (
    ASV_FORMAT,
    MACHINE_FILE,
    MACHINE_FORMAT,
    SUITE_FILE,
    ResultFile,
    is_skip,
)
from kernelwatch.history.storage.row_joins import only, values_of
from kernelwatch.model.cases import MARK, Case, asv_name_of
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.documents import read_versioned
from kernelwatch.system.files import write_atomically
from kernelwatch.system.interrupts import uninterrupted
from kernelwatch.system.locks import locked_results
from kernelwatch.system.rescue import rescued

Description = dict[str, Any]  # of one benchmark, as in asv's benchmarks.json


class Cell(NamedTuple):
    """One case's result."""

    value: float | None  # None is a failure, and NaN a skip
    samples: list[float] | None = None
    number: int | None = None  # of calls in a sample


@dataclass(frozen=True)
class SampleStorage:
    """asv's `--record-samples` and `--append-samples`."""

    records: bool = False
    appends: bool = False


@dataclass
class Tally:
    """Whether a run has tried any case and got any result, over all its commits."""

    has_tried: bool = False
    has_result: bool = False  # other than a skip


class ResultTable(Protocol):
    """asv's results of one commit in memory. asv works out the statistics, so that they stay its own.

    An implementer must keep the cells that a new row leaves out, tell `ResultWriter.note_row` of every row,
    also of those that asv's own runner adds, and write no file.
    """

    def add_row(
        self,
        benchmark: Description,
        cells: Mapping[int, Cell],
        samples: SampleStorage,
        seconds: float | None = None,
        has_failed: bool = False,
    ) -> None:
        """`cells` are by their positions in the product of the benchmark's parameters."""

    def has_value(self, key: StoredKey) -> bool: ...

    def as_document(self) -> dict[str, Any]:
        """What asv would write to the result file."""


def store_results(
    results: CommitResults, path: Path, machine: bytes | None, rerun: Collection[StoredKey] | None = None
) -> set[StoredKey]:
    """Merges the results into the file, under a lock. Returns the cases that were taken from them."""
    with locked_results(path.parents[1]):
        taken = results.add_to_file(path, rerun)
        if machine is not None and not path.with_name(MACHINE_FILE).exists():
            write_atomically(path.with_name(MACHINE_FILE), machine)
    return taken


class ResultWriter:
    """Stores what a run measures of one commit, as it goes. Other runs may write the same file meanwhile."""

    def __init__(self, table: ResultTable, name: Path, tally: Tally, log: Log) -> None:
        """`name` is the result file's path within a folder of results."""
        self.table, self._name, self.tally, self._log = table, name, tally, log
        self.path: Path | None = None  # None in a run that stores nothing
        self.details = DetailsFile(name, is_new=True)  # the details that have not been saved yet
        self.unfinished: set[StoredKey] = set()
        self.unpaired: set[StoredKey] = set()  # cases that need a ratio as well, if they get a time
        self.disturbed: set[StoredKey] = set()  # of the plain cases
        self.timed: set[StoredKey] = set()  # in this run
        self.unsaved: set[StoredKey] = set()
        self._described: dict[str, Description] = {}

    def open(self, results_dir: Path) -> None:
        self.path = results_dir / self._name
        DetailsFile(self.path)  # one that cannot be added to is refused before the run

    def note_row(self, benchmark: Description, values: Mapping[StoredKey, Any]) -> None:
        self._described[benchmark["name"]] = benchmark
        self.unsaved.update(values)
        self.timed.update(key for key, value in values.items() if value is not None and not is_skip(value))
        self.tally.has_tried = True
        self.tally.has_result |= not all(map(is_skip, values.values()))

    def add_pairings(self, points: Mapping[Case, Pairing]) -> None:
        if points:
            paired = set(map(stored_key, points))
            self.unpaired -= paired
            self.details.update(paired={case.asv_name: asdict(point) for case, point in points.items()})
            self.save(paired)

    def checkpoint(self) -> None:
        """Saves any unsaved results now. asv itself saves only after a whole commit."""
        if self.unsaved:
            self.save()

    def save(self, paired: Iterable[StoredKey] = ()) -> None:
        if not self.path:
            return
        with uninterrupted():
            results, rerun = self._unsaved_results(), self.unsaved.union(paired)
            self.unsaved = set()  # so that results which cannot be saved are rescued only once
            try:
                taken = self._store(self.path, results, rerun)
            except (OSError, BadInputError) as error:
                advice = "`kernelwatch merge {}` adds what was measured"
                raise rescued(
                    error, lambda folder: self._store(folder / self._name, results, rerun), advice
                ) from None
            self.details.update(cases={}, paired={})
        self._warn_of_earlier_results(results.result, taken)

    def _unsaved_results(self) -> CommitResults:
        whole = ResultFile.of(self._name, self.table.as_document() | {"version": ASV_FORMAT})
        rows = {}
        for name, row in whole.rows.items():
            if cases := {case for each, case in self.unsaved if each == name}:
                rows[name] = only(row, cases)
        unfinished = self.unfinished | (self.unpaired & self.timed)
        self.details.update(unfinished=sorted(itertools.starmap(asv_name_of, unfinished)))
        # A timing class's cases have their own entries, which say this and more.
        values = {
            name: values_of(row) for name, row in rows.items() if not self._described.get(name, {}).get(MARK)
        }
        remarks = {}
        for name, case in self.unsaved:
            if name in values and name in self._described and is_skip(values[name].get(case)):
                remarks[asv_name_of(name, case)] = "skipped"
            elif name in values and (name, case) in self.disturbed and (name, case) in self.timed:
                remarks[asv_name_of(name, case)] = "disturbed"
        self.details.update(plain=remarks)
        return CommitResults(replace(whole, rows=rows), self.details)

    def _store(self, path: Path, results: CommitResults, rerun: set[StoredKey]) -> set[StoredKey]:
        header = results.result.header
        machine = {key: value for key, value in header["params"].items() if key not in header["requirements"]}
        with locked_results(path.parents[1]):
            taken = store_results(results, path, _as_asv_writes(machine, MACHINE_FORMAT), rerun)
            # Another run may have put its own list there meanwhile, and asv publishes only what is listed.
            suite = path.parents[1] / SUITE_FILE
            listed = (
                read_versioned(suite, "asv's list of benchmarks", "version", ASV_FORMAT)
                if suite.exists()
                else {}
            )
            if self._described.keys() - listed:
                write_atomically(suite, _as_asv_writes(self._described | listed, ASV_FORMAT))
        return taken

    def _warn_of_earlier_results(self, measured: ResultFile, taken: set[StoredKey]) -> None:
        by_outcome = defaultdict(list)
        for name, row in measured.rows.items():
            for case, value in values_of(row).items():
                if (name, case) not in taken and not is_skip(value):
                    by_outcome["failed" if value is None else "was disturbed"].append((name, case))
        for outcome, keys in by_outcome.items():
            more = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
            self._log.warning(
                f"{asv_name_of(*min(keys))}{more} {outcome} this time; the earlier result is kept."
            )


def stored_key(case: Case) -> StoredKey:
    return case.benchmark, case.asv_params


def keys_of(name: str, params: list[list[str]], indices: Iterable[int | None] | None) -> dict[int, StoredKey]:
    """By asv's position. It selects all of a benchmark's cases with None."""
    wanted = None if indices is None else set(indices)
    cases = enumerate(itertools.product(*params))
    return {index: (name, case) for index, case in cases if wanted is None or index in wanted}


def _as_asv_writes(document: Mapping[str, Any], version: int) -> bytes:
    return json.dumps({**document, "version": version}, indent=4, sort_keys=True).encode()
