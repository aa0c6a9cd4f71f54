"""`asv continuous` and `asv find`, implemented with the gate."""

import argparse
from dataclasses import replace
from functools import partial
from typing import Any

from asv import util
from asv.commands import common_args
from asv.console import log
from asv.machine import Machine
from asv.repo import get_repo

from kernelwatch.asv_plugin.results import AsvResults
from kernelwatch.asv_plugin.services import AsvEnvironment
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.pair import environments_for
from kernelwatch.builds.workspace import Workspace
from kernelwatch.formatting.terminal import printable, show
from kernelwatch.gate.compare import compare_commits
from kernelwatch.gate.find import commits_to_search, find_commit
from kernelwatch.gate.gate import Rules
from kernelwatch.gate.report.markdown import save_latest
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import report_as_text
from kernelwatch.history.gate_results import store_trials
from kernelwatch.history.run import selection_by_settings
from kernelwatch.history.storage.writer import ResultWriter, SampleStorage, Tally
from kernelwatch.model.errors import BadInputError, ExitCode, plainly
from kernelwatch.verdicts.comparison import FAILING

_CHANGED = "SOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY."


def continuous(workspace: Workspace, conf: Any, args: argparse.Namespace) -> int:
    # As in asv, a lone commit is compared with its parent.
    report = Report(args.base or f"{args.branch}^", args.branch, machine=args.machine)
    attributes = args.attribute or {}
    rules = Rules(_typed_threshold(args.factor), attributes.get("number"), attributes.get("timeout"))
    rules = replace(rules, is_quick=args.quick, stores_plain=True)
    selection = replace(selection_by_settings(workspace), patterns=args.bench or ())
    try:
        gates = compare_commits(workspace, report, selection, rules, args.env_spec)
    except util.UserError as error:  # asv would exit with 1, which here means a regression
        raise BadInputError(str(error)) from None
    save_latest(report)
    samples = SampleStorage(args.record_samples or args.append_samples, args.append_samples)
    try:
        for environment, gate in gates.items():
            for role, commit in enumerate((report.base, report.head)):
                store_trials(
                    gate, role, partial(_open_writer, conf, args.machine, environment, commit), samples
                )
    except (BadInputError, OSError, util.UserError) as error:  # the verdict stands without them
        log.warning(printable(f"The results are not stored: {plainly(error)}"))
    log.flush()
    *lines, answer = report_as_text(report, args.split, args.only_changed, by_name=args.sort == "name")
    show([*lines, *closing_phrases(report), answer])
    return int(report.exit_code)


def find(workspace: Workspace, conf: Any, args: argparse.Namespace) -> int:
    workspace.repository.pull()
    if len(commits := commits_to_search(workspace, args.range)) < 2:
        raise util.UserError("No commit hashes selected")
    environment = environments_for(workspace, args.env_spec)[0]
    return 0 if find_commit(environment, commits, args.bench, args.invert) else 1


def _open_writer(
    conf: Any, machine_name: str | None, environment: BuildEnvironment, commit: str
) -> ResultWriter:
    """A writer for the result file that `asv run` would write for this commit."""
    assert isinstance(environment.handle, AsvEnvironment)
    env, machine = environment.handle.env, Machine.load(machine_name=machine_name, interactive=True)
    machine.save(conf.results_dir)
    params, date = vars(machine) | {"python": env.python} | env.requirements, get_repo(conf).get_date(commit)
    results = AsvResults(Tally(), params, env.requirements, commit, date, env.python, env.name, env.env_vars)
    results.load_data(conf.results_dir)
    return results.writer


def closing_phrases(report: Report) -> list[str]:
    """asv's closing lines, which scripts search for. Many also take the word `failed` for a failure."""
    failing = [case for case in report.cases if report.fails(case)]
    lines = (
        ["Some benchmarks failed."] if any(case.verdict in ("wrong", "failed") for case in failing) else []
    )
    if not all(case.base_fails_too for case in failing):
        return [*lines, _CHANGED, "PERFORMANCE DECREASED."]
    if report.is_unfinished:
        return [*lines, "The comparison failed to reach a verdict."]
    if report.exit_code != ExitCode.OK:
        return lines
    verdicts = {case.verdict for case in report.cases}
    if verdicts.intersection(FAILING):  # and accepted
        return [_CHANGED]
    if verdicts & {"faster", "fixed"}:
        return [_CHANGED, "PERFORMANCE INCREASED."]
    return ["BENCHMARKS NOT SIGNIFICANTLY CHANGED."]


def _typed_threshold(factor: float) -> float | None:
    """The threshold that `--factor` gives, or None if the user did not pass that flag.

    asv's default of 1.1 is set before plugins load, so only object identity tells it from a typed 1.1.
    """
    parser = argparse.ArgumentParser()
    common_args.add_compare(parser)
    if factor is parser.get_default("factor"):
        return None
    if not 1 < factor < float("inf"):
        raise BadInputError(f"--factor {factor:g} must be above 1, such as 1.05 for 5%")
    return round(factor - 1, 12)
