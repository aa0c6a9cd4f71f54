"""Compare two commits, or a commit and the working tree: did a kernel get slower, or wrong?"""

import argparse
from dataclasses import replace
from pathlib import Path

from kernelwatch.cli import arguments, existing_suites
from kernelwatch.config.project import ProjectSource
from kernelwatch.formatting.terminal import show
from kernelwatch.gate import acceptance
from kernelwatch.gate.gate import Rules
from kernelwatch.gate.report.markdown import save_latest
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import report_as_text
from kernelwatch.model.errors import BadInputError, ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_commits(parser)
    group = arguments.add_gate_options(parser)
    arguments.add_side_environments(group)
    existing_suites.add_arguments(parser)
    group.add_argument("--strict", action="store_true", help="an inconclusive case fails")
    text = "give the full test also to the cases that run the same code on both sides"
    group.add_argument("--measure-all", action="store_true", help=text)
    text = "report these cases, but do not fail on them"
    group.add_argument("--accept", action="append", default=[], metavar="REGEX", help=text)
    group = arguments.add_report_outputs(parser, "The report always goes to .asv/reports as well.")
    group.add_argument("--split", action="store_true", help="a table for each verdict")


def execute(args: argparse.Namespace) -> ExitCode:
    source = source_of_the_gate(args)
    report = Report(args.base, args.head or "", head_is_working_tree=args.head is None, strict=args.strict)
    try:
        rules = Rules(args.threshold, accepted=acceptance.typed(args.accept), measures_all=args.measure_all)
        run_gate(args, source, report, rules)
    except BadInputError as error:  # an earlier report must not stand for this run
        save_latest(Report.refusal(args.base, args.head or "", str(error)), source.file.parent)
        raise
    save_latest(report, source.file.parent)
    arguments.save_report_outputs(args, report)
    show(report_as_text(report, args.split))
    return report.exit_code


def add_commits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE")
    parser.add_argument("head", metavar="HEAD", nargs="?", help="the working tree, if left out")


def source_of_the_gate(args: argparse.Namespace) -> ProjectSource:
    return existing_suites.project_source(args, (args.base, args.head or "HEAD"))


def run_gate(args: argparse.Namespace, source: ProjectSource, report: Report, rules: Rules) -> None:
    """Fills in the report, for the commits and the cases that the arguments name."""
    from kernelwatch.asv_plugin.launcher import asv_project
    from kernelwatch.gate.compare import compare_commits

    with asv_project(source, (args.base, args.head)) as workspace:
        project = replace(workspace.project, results_dir=Path(workspace.config.results_dir).absolute())
        selection = arguments.selection_from(args, project)
        budget, side_specs = arguments.budget_from(args), (args.base_env, args.head_env)
        compare_commits(workspace, report, selection, rules, args.environment, budget, side_specs)
