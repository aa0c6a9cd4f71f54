"""asv's results of one commit, saved by adding what this run measured to what is on disk by then."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.results import Results

from kernelwatch.asv_plugin.patching import wrapped
from kernelwatch.history.anchoring import Pairing
from kernelwatch.history.storage.commit_results import CommitResults, StoredKey
from kernelwatch.history.storage.details import DetailsFile
from kernelwatch.history.storage.result_file import (
    ASV_FORMAT,
    MACHINE_FILE,
    SUITE_FILE,
    ResultFile,
    is_skip,
)
from kernelwatch.history.storage.row_joins import only, values_of
from kernelwatch.measuring.retakes import Patience
from kernelwatch.model.cases import MARK, Case, asv_name_of
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.documents import read_versioned
from kernelwatch.system.files import write_atomically
from kernelwatch.system.interrupts import uninterrupted
from kernelwatch.system.locks import locked_results
from kernelwatch.system.rescue import rescued


@dataclass
class Tally:
    """Of a whole `asv run`."""

    resumes: bool  # whether it passes over the stored results that are good
    patience: Patience = field(default_factory=Patience)
    has_tried: bool = False
    has_result: bool = False


class KeptResults(Results):  # type: ignore[misc]
    load = Results.load  # which would otherwise make one of these

    def __init__(self, tally: Tally, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.tally = tally
        self.folder: Path | None = None  # asv loads only what it is going to save
        self.details = DetailsFile(Path(self._filename or "unnamed"), is_new=True)  # of this run alone
        self.unfinished: set[StoredKey] = set()
        self.unpaired: set[StoredKey] = set()  # those that need a ratio as well, if they get a time
        self.disturbed: set[StoredKey] = set()  # of the plain cases
        self._unsaved: set[StoredKey] = set()
        self._described: dict[str, Any] = {}
        self._timed: set[StoredKey] = set()

    def load_data(self, result_dir: str) -> None:
        self.folder = Path(result_dir)
        DetailsFile(self.folder / self._filename)  # one that cannot be added to is refused before the run
        super().load_data(result_dir)

    def add_result(self, benchmark: dict[str, Any], result: Any, **how: Any) -> None:
        super().add_result(benchmark, result, **how)
        ran = keys_of(benchmark["name"], benchmark["params"], how.get("selected_idx"))
        self._unsaved.update(ran.values())
        self._described[benchmark["name"]] = benchmark
        self._timed.update(key for index, key in ran.items() if not util.is_na(result.result[index]))
        self.tally.has_tried = True
        self.tally.has_result |= not all(is_skip(result.result[index]) for index in ran)

    def remove_samples(self, key: str, selected_idx: list[int] | None = None) -> None:
        super().remove_samples(key, selected_idx)
        self._unsaved.update(keys_of(key, self.get_result_params(key), selected_idx).values())

    def has_timed(self, case: Case) -> bool:
        """In this run."""
        return (case.benchmark, case.asv_params) in self._timed

    def add_pairings(self, points: Mapping[Case, Pairing]) -> None:
        if points and self.folder:
            paired = {(case.benchmark, case.asv_params) for case in points}
            self.unpaired -= paired
            self.details.update(paired={case.asv_name: asdict(point) for case, point in points.items()})
            self.save(self.folder, paired)

    def checkpoint(self) -> None:
        """asv itself saves only after a whole commit."""
        if self.folder and self._unsaved:
            self.save(self.folder)

    def save(self, result_dir: str | Path, paired: Iterable[StoredKey] = ()) -> None:
        with uninterrupted():
            own, ran = self._own(), self._unsaved.union(paired)
            self._unsaved = set()  # one attempt, and so one rescue
            try:
                with locked_results(Path(result_dir)):
                    kept = self._add_to(Path(result_dir), own, ran)
            except (OSError, BadInputError, util.UserError) as error:
                advice = "`kernelwatch merge {}` adds what was measured"
                raise rescued(error, lambda folder: self._add_to(folder, own, ran), advice) from None
            self.details.update(cases={}, paired={})
        for what, keys in kept.items():
            more = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
            log.warning(f"{asv_name_of(*min(keys))}{more} {what} this time; the earlier result is kept.")

    def _own(self) -> CommitResults:
        """What this run has not saved yet."""
        written: list[dict[str, Any]] = []
        with wrapped(util, "write_json", lambda original, path, data, *_, **__: written.append(data)):
            super().save("")
        whole = ResultFile.of(Path(self._filename), written[0] | {"version": ASV_FORMAT})
        rows = {}
        for name, row in whole.rows.items():
            if cases := {case for each, case in self._unsaved if each == name}:
                rows[name] = only(row, cases)
        unfinished = self.unfinished | (self.unpaired & self._timed)
        values = {
            name: values_of(row) for name, row in rows.items() if not self._described.get(name, {}).get(MARK)
        }
        ran = {(name, case): values[name].get(case) for name, case in self._unsaved if name in values}
        plain = {asv_name_of(*key): "disturbed" for key in ran.keys() & self.disturbed & self._timed}
        plain |= {
            asv_name_of(*key): "skipped"
            for key, value in ran.items()
            if is_skip(value) and key[0] in self._described
        }
        self.details.update(unfinished=sorted(itertools.starmap(asv_name_of, unfinished)), plain=plain)
        return CommitResults(replace(whole, rows=rows), self.details)

    def _add_to(self, folder: Path, own: CommitResults, ran: set[StoredKey]) -> dict[str, list[StoredKey]]:
        """Returns the cases that left an earlier result in place, by what became of them."""
        path = folder / self._filename
        taken = own.add_to_file(path, ran)
        if not path.with_name(MACHINE_FILE).exists():
            fields = {key: value for key, value in self.params.items() if key not in self._requirements}
            util.write_json(path.with_name(MACHINE_FILE), fields, 1)
        self._list_in(folder / SUITE_FILE)
        kept = defaultdict(list)
        for name, row in own.result.rows.items():
            for case, value in values_of(row).items():
                if (name, case) not in taken and not is_skip(value):
                    kept["failed" if value is None else "was disturbed"].append((name, case))
        return kept

    def _list_in(self, path: Path) -> None:
        """Another run may have put its own list there meanwhile, and asv publishes only what is listed."""
        listed = (
            read_versioned(path, "asv's list of benchmarks", "version", ASV_FORMAT) if path.exists() else {}
        )
        if self._described.keys() - listed:
            whole = self._described | listed | {"version": ASV_FORMAT}
            write_atomically(path, json.dumps(whole, indent=4, sort_keys=True).encode())


def keys_of(name: str, params: list[list[str]], indices: Iterable[int | None] | None) -> dict[int, StoredKey]:
    """By asv's position. It selects all of a benchmark's cases with None."""
    wanted = None if indices is None else set(indices)
    cases = enumerate(itertools.product(*params))
    return {index: (name, case) for index, case in cases if wanted is None or index in wanted}
