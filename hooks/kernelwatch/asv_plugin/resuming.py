"""asv takes a benchmark or a commit with any result for done. What an interrupt left unfinished is not."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from asv import util
from asv.commands import run
from asv.machine import Machine
from asv.repo import Repo

from kernelwatch.asv_plugin.kept_results import KeptResults, Tally, keys_of
from kernelwatch.asv_plugin.patching import wrapped
from kernelwatch.history.storage.details import DetailsFile
from kernelwatch.history.storage.modes import without_mode
from kernelwatch.model.cases import asv_name_of
from kernelwatch.model.errors import BadInputError


@contextmanager
def hiding_unfinished(tally: Tally, arguments: dict[str, Any]) -> Iterator[None]:
    """From `--skip-existing` and its kin, and from the range `NEW`."""
    results = partial(_finished_results, tally, bool(arguments.get("skip_existing_commits")))
    is_for_new, machines = arguments.get("range_spec") == "NEW", list[Path]()

    def note_machine(stock: Any, machine: Any, folder: str) -> None:
        machines.append(Path(folder, machine.machine))
        stock(machine, folder)

    with (
        wrapped(run, "iter_results_for_machine_and_hash", results),
        wrapped(Machine, "save", note_machine),
        wrapped(Repo, "get_new_branch_commits", partial(_new_commits, machines))
        if is_for_new
        else nullcontext(),
    ):
        yield


def left_to_do(benchmarks: Any, results: KeptResults) -> Any:
    """Of a resumed commit's cases, those without a finished result."""
    if not (results.tally.resumes and results.folder):
        return benchmarks
    own = results.folder / results._filename
    if not _is_unfinished(own.parent, results.commit_hash):
        return benchmarks
    unfinished = _unfinished(own)
    left = benchmarks.filter_out(())
    for name in results.get_result_keys(benchmarks):
        params = benchmarks[name]["params"]
        values = results.get_result_value(name, params)
        results.tally.has_result |= not all(map(util.is_na, values))
        chosen = keys_of(name, params, benchmarks.benchmark_selection.get(name))
        todo = [at for at, key in chosen.items() if util.is_na(values[at]) or asv_name_of(*key) in unfinished]
        if not todo:
            del left[name]
        elif params:
            left.benchmark_selection[name] = todo
    return left


def _finished_results(
    tally: Tally, by_commit: bool, stock: Any, folder: str, machine: str, commit: str
) -> Iterator[Any]:
    is_hidden = by_commit and _is_unfinished(Path(folder, machine), commit)  # in any environment
    for result in stock(folder, machine, commit):
        unfinished = _unfinished(Path(folder, result._filename))
        for name in list(result.get_all_result_keys()):
            params = result.get_result_params(name)
            tally.has_result |= not all(map(util.is_na, result.get_result_value(name, params)))
            if any(asv_name_of(*key) in unfinished for key in keys_of(name, params, None).values()):
                result.remove_result(name)
        result._env_name = without_mode(result.env_name)
        if not is_hidden:
            yield result


def _new_commits(
    machines: list[Path], stock: Any, repo: Any, branches: list[str], existing: list[str]
) -> list[str]:
    """asv stops at a commit with a result, but it runs the newest first, and may leave older ones."""
    unfinished = {commit for commit in existing if _is_unfinished(machines[0], commit)}
    new = stock(repo, branches, set(existing) - unfinished)
    older = (
        commit for branch in branches for commit in repo.get_branch_commits(branch) if commit in unfinished
    )
    return list(dict.fromkeys([*new, *older]))


def _is_unfinished(machine: Path, commit: str) -> bool:
    return any(map(_unfinished, machine.glob(f"{commit[:8]}-*.json")))


def _unfinished(result_file: Path) -> set[str]:
    with suppress(BadInputError):  # it is named if the run comes to that commit
        return set(DetailsFile(result_file).stored.unfinished)
    return set()
