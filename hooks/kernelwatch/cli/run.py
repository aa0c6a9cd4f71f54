"""Time and check the working tree. Writes no history."""

import argparse
from pathlib import Path

from kernelwatch.cli import working_tree
from kernelwatch.cli.arguments import add_selection, selection_from
from kernelwatch.cli.listing import report_empty_selection
from kernelwatch.config.project import find_project
from kernelwatch.model.errors import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    working_tree.add_arguments(parser)
    parser.add_argument("--probes", action="store_true", help="check odd sizes, strides and hard values too")


def execute(args: argparse.Namespace) -> ExitCode:
    project = find_project(Path.cwd())
    run = working_tree.WorkingTreeRun(args, project)
    selection = selection_from(args, project, takes_unlisted=True)
    with working_tree.open_side(project, args.environment) as side:
        working_tree.require_fresh_build(side)
        if not (cases := selection.apply(known := side.discover())):
            return report_empty_selection(known, selection)
        run.suite_cases = known
        return run.measure(side, cases, skips={})
