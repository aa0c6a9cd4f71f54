"""A result file with its details: what is stored of one commit, on one machine, in one environment."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from kernelwatch.history.storage.details import DetailsFile
from kernelwatch.history.storage.modes import first_file, mode_of, without_mode
from kernelwatch.history.storage.result_file import Params, ResultFile, ResultRow, cases_of, is_skip
from kernelwatch.history.storage.row_joins import join_rows, only, values_of
from kernelwatch.model.cases import asv_name_of, error_series
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.measurements import is_disturbed
from kernelwatch.system.files import write_together

StoredKey = tuple[str, Params]  # a benchmark, and one of its cases


@dataclass
class CommitResults:
    result: ResultFile
    details: DetailsFile

    def add_to_file(self, path: Path, rerun: Collection[StoredKey] | None = None) -> set[StoredKey]:
        """Merges these results into the file, as `add` does. Those of another mode go into a second file."""
        path, environment = first_file(path), without_mode(self.result.header["env_name"])
        stored = self._stored_at(path, environment, is_checked=rerun is None)
        versions = {_benchmark_in(name): each.version for name, each in self.details.stored.paired.items()}
        versions |= {name: row.get("version") for name, row in self.result.rows.items()}
        by_mode = defaultdict[str, set[str]](set)
        for name in versions.keys() & stored.result.rows.keys():
            if (mode := mode_of(versions[name])) != mode_of(stored.result.rows[name].get("version")):
                by_mode[mode] |= {name, error_series(name)}
        in_other_modes = set[str]().union(*by_mode.values())
        targets: list[tuple[CommitResults, str, Callable[[str], bool]]]
        targets = [(stored, environment, lambda name: name not in in_other_modes)]
        for mode, names in by_mode.items():
            second = self._stored_at(path.with_stem(path.stem + mode), environment + mode, rerun is None)
            targets.append((second, environment + mode, names.__contains__))
        taken = set()
        for target, env_name, is_wanted in targets:
            ran = None if rerun is None else [key for key in rerun if is_wanted(key[0])]
            taken |= target.add(self._part(env_name, is_wanted), ran)
            target.save()
        return taken

    def add(self, other: "CommitResults", rerun: Collection[StoredKey] | None = None) -> set[StoredKey]:
        """Merges `other` in, and returns the cases taken from it. `rerun` has those a run just measured."""
        finished = self._finished()
        taken = set()
        for name, row in other.result.rows.items():
            ran = None if rerun is None else {case for each, case in rerun if each == name}
            taken |= {(name, case) for case in self._add_row(name, row, other, ran)}
        header = self.result.header
        durations = header.get("durations", {}) | other.result.header.get("durations", {})
        self.result.header = (header if rerun is None else other.result.header) | {"durations": durations}

        earlier, incoming = self.details.stored, other.details.stored
        cases = dict(self.details.data["cases"])
        for name, case in incoming.cases.items():
            # A case that was only checked has no row, so its status alone says whether to replace it.
            is_news = name not in cases or (
                case.benchmark not in other.result.rows
                and case.status in {"ok", "wrong"} - {cases[name]["status"]}
            )
            if is_news or case.key in taken:
                cases[name] = other.details.data["cases"][name]
        # A new version takes the place of the whole row, and with it of what was finished.
        finished = (finished & self._with_result()) | other._finished()
        finished |= {asv_name_of(*key) for key in rerun or ()} - set(incoming.unfinished)
        if rerun is not None:
            finished -= {asv_name_of(*key) for key in taken} & {*incoming.unfinished} - earlier.paired.keys()
        self.details.update(
            cases=cases,
            devices=self.details.data["devices"] | other.details.data["devices"],
            unfinished=sorted({*earlier.unfinished, *incoming.unfinished} - finished),
        )
        if incoming.compiled:
            self.details.update(
                compiled=self.details.data.get("compiled", {}) | other.details.data["compiled"]
            )
        newer = {asv_name_of(*key) for key in taken}
        self._add_pairings(other.details, None if rerun is not None else newer)
        if earlier.plain or incoming.plain:
            replaced = newer & other._with_result()
            plain = {name: each for name, each in earlier.plain.items() if name not in replaced}
            self.details.update(
                plain=plain | {name: incoming.plain[name] for name in newer & {*incoming.plain}}
            )
        if incoming.software and (not earlier.software or newer & other._with_result()):
            self.details.update(software=incoming.software)
        self.details.add_shards(incoming.shards)
        self.details.add_runners(incoming.runners)
        # Earlier releases stored keys that nothing reads any more.
        self.details.data = other.details.data | self.details.data
        return taken

    def _add_pairings(self, other: DetailsFile, newer: set[str] | None) -> None:
        """Merges in the other file's ratios. A stored one stays if only the unpaired time was remeasured."""
        if not other.stored.paired:
            return
        paired = dict(self.details.data.get("paired", {}))
        for name, point in other.data["paired"].items():
            if newer is None or name in newer or name not in paired:
                paired[name] = point
        self.details.update(paired=paired)

    def save(self) -> None:
        files = {self.result.path: self.result.as_bytes()}
        if self.details.path.exists() or not self.details.is_empty:
            files[self.details.path] = self.details.as_bytes()
        write_together(files)

    def _stored_at(self, path: Path, environment: str, is_checked: bool) -> "CommitResults":
        blank = ResultFile(path, self.result.header | {"env_name": environment}, {})
        result = ResultFile.read(path, is_checked) if path.exists() else blank
        if result.commit != self.result.commit:
            raise BadInputError(f"{self.result.path} and {path} are of different commits")
        return CommitResults(result, DetailsFile(path))

    def _part(self, environment: str, is_wanted: Callable[[str], bool]) -> "CommitResults":
        """These results, for the wanted benchmarks alone."""
        rows = {name: row for name, row in self.result.rows.items() if is_wanted(name)}
        result = ResultFile(self.result.path, self.result.header | {"env_name": environment}, rows)
        data = dict(self.details.data)
        data["cases"] = {name: each for name, each in data["cases"].items() if is_wanted(each["benchmark"])}
        data["unfinished"] = [name for name in data.get("unfinished", ()) if is_wanted(_benchmark_in(name))]
        for key in data.keys() & {"paired", "plain"}:
            data[key] = {name: each for name, each in data[key].items() if is_wanted(_benchmark_in(name))}
        details = DetailsFile(result.path, is_new=True)
        details.update(**data)
        return CommitResults(result, details)

    def _add_row(
        self, name: str, row: ResultRow, other: "CommitResults", ran: set[Params] | None
    ) -> set[Params]:
        rows, was_wrong, is_wrong = self.result.rows, self._wrong(name), other._wrong(name)
        if (stored := rows.get(name)) is None:
            rows[name] = row
            return set(cases_of(row))
        before, now = self._disturbed(name), other._disturbed(name)
        if ran is not None:  # only a run can tell a skip, which ends a failure, from a case left out
            failed = {case for case, value in values_of(stored).items() if value is None} - was_wrong
            if failed & ran and stored.get("version") == row.get("version"):
                stored = only(stored, set(cases_of(stored)) - (failed & ran))
        elif (row.get("started_at") or 0) < (stored.get("started_at") or 0):
            rows[name], kept = join_rows(row, stored, is_wrong, was_wrong, before - now)
            return set() if rows[name] is stored else set(cases_of(row)) - kept
        rows[name], taken = join_rows(stored, row, was_wrong, is_wrong, now - before)
        return taken

    def _wrong(self, name: str) -> set[Params]:
        wrong = (case for case in self.details.stored.cases.values() if case.status == "wrong")
        return {case.key[1] for case in wrong if name in (case.benchmark, error_series(case.benchmark))}

    def _disturbed(self, name: str) -> set[Params]:
        stored = self.details.stored
        of_classes = (
            each for each in stored.cases.values() if each.benchmark == name and is_disturbed(each.notes)
        )
        cases = cases_of(self.result.rows[name]) if stored.plain else ()
        plain = {case for case in cases if stored.plain.get(asv_name_of(name, case)) == "disturbed"}
        return plain | {each.key[1] for each in of_classes}

    def _with_result(self) -> set[str]:
        rows = ((name, values_of(row)) for name, row in self.result.rows.items())
        return {asv_name_of(name, case) for name, row in rows for case in row if not is_skip(row[case])}

    def _finished(self) -> set[str]:
        return self._with_result() - set(self.details.stored.unfinished)


def _benchmark_in(asv_name: str) -> str:
    return asv_name.partition("(")[0]
