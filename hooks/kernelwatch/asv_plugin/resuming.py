"""Resuming an interrupted run. asv alone would treat a benchmark or a commit with any result as done."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from asv import util

from kernelwatch.asv_plugin.patches import Patch, Patches
from kernelwatch.asv_plugin.results import AsvResults
from kernelwatch.history.storage.details import has_unfinished_cases, unfinished_cases
from kernelwatch.history.storage.modes import without_mode
from kernelwatch.history.storage.writer import Tally, keys_of
from kernelwatch.model.cases import asv_name_of


def resuming_patches(tally: Tally, arguments: dict[str, Any]) -> Patches:
    """Patches that hide unfinished results from `--skip-existing` and the like, and from the range `NEW`."""
    by_commit, machine_folders = bool(arguments.get("skip_existing_commits")), list[Path]()

    def note_machine(original: Any, machine: Any, results_dir: str) -> None:
        machine_folders.append(Path(results_dir, machine.machine))
        original(machine, results_dir)

    def new_commits(original: Any, repo: Any, branches: list[str], existing: list[str]) -> list[str]:
        """Adds unfinished commits: asv stops at any result, but runs newest first and may leave gaps."""
        unfinished = {commit for commit in existing if has_unfinished_cases(machine_folders[0], commit)}
        new = original(repo, branches, set(existing) - unfinished)
        older = (
            each for branch in branches for each in repo.get_branch_commits(branch) if each in unfinished
        )
        return list(dict.fromkeys([*new, *older]))

    patches: Patches = {Patch.STORED_RESULTS: partial(_finished_results, tally, by_commit)}
    if arguments.get("range_spec") == "NEW":
        return {**patches, Patch.SAVE_MACHINE: note_machine, Patch.NEW_COMMITS: new_commits}
    return patches


def left_to_do(benchmarks: Any, results: AsvResults) -> Any:
    """`benchmarks`, narrowed for a resumed commit to the cases that have no finished result."""
    path = results.writer.path
    if not (path and has_unfinished_cases(path.parent, results.commit_hash)):
        return benchmarks
    unfinished, left = unfinished_cases(path), benchmarks.filter_out(())
    for name in results.get_result_keys(benchmarks):
        params = benchmarks[name]["params"]
        values = results.get_result_value(name, params)
        results.writer.tally.has_result |= not all(map(util.is_na, values))
        selected = keys_of(name, params, benchmarks.benchmark_selection.get(name)).items()
        indices = [
            index for index, key in selected if util.is_na(values[index]) or asv_name_of(*key) in unfinished
        ]
        if not indices:
            del left[name]
        elif params:
            left.benchmark_selection[name] = indices
    return left


def _finished_results(
    tally: Tally, by_commit: bool, original: Any, results_dir: str, machine: str, commit: str
) -> Iterator[Any]:
    is_hidden = by_commit and has_unfinished_cases(Path(results_dir, machine), commit)
    for result in original(results_dir, machine, commit):
        unfinished = unfinished_cases(Path(results_dir, result._filename))
        for name in list(result.get_all_result_keys()):
            params = result.get_result_params(name)
            tally.has_result |= not all(map(util.is_na, result.get_result_value(name, params)))
            if any(asv_name_of(*key) in unfinished for key in keys_of(name, params, None).values()):
                result.remove_result(name)
        result._env_name = without_mode(result.env_name)
        if not is_hidden:
            yield result
