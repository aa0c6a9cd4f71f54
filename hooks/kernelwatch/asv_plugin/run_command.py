"""`asv run`. Plain benchmarks stay on asv's runner, for their history. All others go to the harness."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from asv.console import log
from asv.repo import get_repo

from kernelwatch.asv_plugin.discovery import is_the_harnesses
from kernelwatch.asv_plugin.environments import (
    ExistingWithCommits,
    build_environment,
    checkout_of,
    interpreter_of,
    locking_environments,
    side_of,
)
from kernelwatch.asv_plugin.patches import Patch, patched
from kernelwatch.asv_plugin.plain_runner import is_last_round, run_plain, sample_storage
from kernelwatch.asv_plugin.results import AsvResults
from kernelwatch.asv_plugin.resuming import left_to_do, resuming_patches
from kernelwatch.asv_plugin.services import list_environments
from kernelwatch.config.project import existing_python
from kernelwatch.gate.suite_resolution import UNGATED
from kernelwatch.history.anchor_timing import Anchors
from kernelwatch.history.run import HistoryRun, RunFlags, SelectedClasses
from kernelwatch.history.storage.writer import Tally, keys_of
from kernelwatch.model.cases import Case, plain_cases
from kernelwatch.model.devices import showing_only
from kernelwatch.model.errors import ExitCode


def run_commits(classes: SelectedClasses, original: Any, conf: Any, **arguments: Any) -> Any:
    workspace = classes.workspace
    # Stock `asv continuous` passes `_returns`, and reads its results back.
    if arguments.get("quick") and "_returns" not in arguments:
        arguments |= {"dry_run": True, "interleave_rounds": False}
    if any(map(existing_python, arguments.get("env_spec") or ())):
        arguments["parallel"] = (
            1  # asv would build in other processes, and the builds would be lost with them
        )
    if workspace.settings.cuda_device:
        os.environ.update(showing_only(workspace.options.cuda_uuid))  # for the processes that asv starts

    def environments(stock: Any, conf: Any, specs: list[str] | None, **options: Any) -> list[Any]:
        envs = list_environments(conf, specs) if specs else list(stock(conf, specs, **options))
        if specs and arguments.get("range_spec") is not None:
            return [env if env.can_install_project() else ExistingWithCommits(workspace, env) for env in envs]
        return envs

    run, tally = HistoryRun(classes), Tally()
    skips = arguments.get("skip_successful") or arguments.get("skip_existing_commits")
    resumes = bool(skips) or arguments.get("range_spec") == "NEW"
    with ExitStack() as stack:
        stack.enter_context(patched({Patch.LIST_ENVIRONMENTS: environments}))
        stack.enter_context(locking_environments(Patch.LIST_ENVIRONMENTS))
        if not workspace.settings.stock:
            patches = {
                Patch.RESULTS: lambda _, *fields: AsvResults(tally, *fields),
                Patch.RUN_BENCHMARKS: partial(_run_commit, run, conf, resumes),
                **resuming_patches(tally, arguments),
            }
            stack.enter_context(patched(patches))
        code = original(conf, **arguments)
    if not code and tally.has_tried and not tally.has_result:
        log.error("Nothing was measured: every selected case was skipped.")
        return int(ExitCode.UNDECIDED)
    run.finish()
    return code


def _run_commit(
    run: HistoryRun,
    conf: Any,
    resumes: bool,
    original: Any,
    benchmarks: Any,
    env: Any,
    results: AsvResults,
    **options: Any,
) -> AsvResults:
    """Measures a commit. If asv interleaves commits, it calls this every round; classes run in the last."""
    writer, workspace, is_last = results.writer, run.workspace, is_last_round(options)
    benchmarks = left_to_do(benchmarks, results) if resumes else benchmarks
    writer.unfinished = {
        key
        for name, each in benchmarks.items()
        for key in keys_of(name, each["params"], benchmarks.benchmark_selection.get(name)).values()
    }
    anchors, of_classes = None, sorted(name for name, each in benchmarks.items() if is_the_harnesses(each))
    try:
        if is_last and writer.path:
            if workspace.settings.paired_history and env.can_install_project():
                versions = {
                    case: benchmarks[case.benchmark]["version"] for case in _pairable(run, benchmarks)
                }
                anchors = Anchors(build_environment(workspace, env), results.commit_hash, versions, writer)
                # Reinstall, as pairing an earlier commit in this environment's folder uninstalls the project.
                env.install_project(conf, get_repo(conf), results.commit_hash)
            # Done first, so that the description is saved with the first timing.
            run.describe_commit(env.name, interpreter_of(workspace, env), checkout_of(env), writer)
        if of_classes:
            _run_timing_classes(run, benchmarks, of_classes, env, results, options)
        if plain := benchmarks.filter_out(of_classes):
            run_plain(run, partial(original, plain, env, results=results, **options), writer, options)
        if is_last:
            writer.unfinished.clear()
            writer.checkpoint()
            if anchors:
                anchors.pair_timed_cases()
            run.finish_commit(writer)
    finally:
        writer.checkpoint()
    return results


def _run_timing_classes(
    run: HistoryRun, benchmarks: Any, names: list[str], env: Any, results: AsvResults, options: dict[str, Any]
) -> None:
    attributes = options.get("extra_params") or {}
    # asv's percentage counts every benchmark once for each round of the one with the most.
    most = max(benchmark.get("rounds", 1) for benchmark in benchmarks.values())
    for _ in range(len(names) * (1 if options.get("run_rounds") else int(attributes.get("rounds", most)))):
        log.step()
    if not is_last_round(options):
        if not options.get("append_samples"):
            # asv turns appending on for the last round, and would add to the samples of an earlier run.
            for name in set(names) & set(results.get_all_result_keys()):
                results.remove_samples(name, benchmarks.benchmark_selection[name])
        return
    if options.get("profile"):
        log.warning("Timing classes are not profiled in a run; use `asv profile`.")
    side = side_of(run.classes, env)
    flags = RunFlags(
        attributes, bool(options.get("quick")), bool(options.get("show_stderr")), sample_storage(options)
    )
    log.info(f"Checking and timing in {env.name}")
    log.flush()
    run.measure_timing_classes(side, {name: benchmarks[name] for name in names}, results.writer, flags)


def _pairable(run: HistoryRun, benchmarks: Any) -> Iterator[Case]:
    """The selected cases that the gate can time."""
    plain = (case for each in benchmarks.values() if not is_the_harnesses(each) for case in plain_cases(each))
    for case in (*plain, *(case for case, is_timed in run.classes.cases.items() if is_timed)):
        indices = benchmarks.benchmark_selection.get(case.benchmark)
        is_selected = case.benchmark in benchmarks and (indices is None or case.index in indices)
        if is_selected and case.index is not None and case.style == "timed" and UNGATED not in case.tags:
            yield case
