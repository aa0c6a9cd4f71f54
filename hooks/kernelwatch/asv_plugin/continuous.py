"""`asv continuous` on the paired gate."""

import argparse
from dataclasses import replace
from typing import Any

from asv import util
from asv.commands import common_args
from asv.console import log
from asv.repo import get_repo

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.comparing import compare_commits
from kernelwatch.asv_plugin.plain_results import store_plain
from kernelwatch.formatting.terminal import printable, show
from kernelwatch.gate.gate import Rules
from kernelwatch.gate.report.markdown import save_latest
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import report_as_text
from kernelwatch.model.errors import BadInputError, ExitCode, plainly
from kernelwatch.verdicts.comparison import FAILING

_CHANGED = "SOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY."


def continuous(conf: Any, args: argparse.Namespace) -> int:
    # As in asv, a lone commit is compared with its parent.
    report = Report(args.base or f"{args.branch}^", args.branch, machine=args.machine)
    attributes = args.attribute or {}
    rules = Rules(_typed_threshold(args.factor), attributes.get("number"), attributes.get("timeout"))
    rules = replace(rules, is_quick=args.quick, stores_plain=True)
    selection = replace(session.current().selection, patterns=args.bench or ())
    try:
        gates = compare_commits(conf, report, selection, rules, args.env_spec)
    except util.UserError as error:  # asv would exit with 1, which here means a regression
        raise BadInputError(str(error)) from None
    save_latest(report)
    try:
        for environment, gate in gates.items():
            store_plain(conf, args, get_repo(conf), environment, gate, [report.base, report.head])
    except (BadInputError, OSError, util.UserError) as error:  # the verdict stands without them
        log.warning(printable(f"The results are not stored: {plainly(error)}"))
    log.flush()
    *lines, answer = report_as_text(report, args.split, args.only_changed, by_name=args.sort == "name")
    show([*lines, *closing_phrases(report), answer])
    return int(report.exit_code)


def closing_phrases(report: Report) -> list[str]:
    """asv's own, which scripts search its output for. Many also take the word `failed` for a failure."""
    failing = [case for case in report.cases if report.fails(case)]
    lines = ["Some benchmarks failed."] * any(case.verdict in ("wrong", "failed") for case in failing)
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
    """asv's default of 1.1 is set before plugins load. A typed 1.1 is equal to it, but another object."""
    parser = argparse.ArgumentParser()
    common_args.add_compare(parser)
    if factor is parser.get_default("factor"):
        return None
    if not 1 < factor < float("inf"):
        raise BadInputError(f"--factor {factor:g} must be above 1, such as 1.05 for 5%")
    return round(factor - 1, 12)
