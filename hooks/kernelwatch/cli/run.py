"""Time and check the working tree. Writes no history."""

import argparse

from kernelwatch.cli import existing_suites, working_tree
from kernelwatch.cli.arguments import add_selection, selection_from
from kernelwatch.cli.listing import report_empty_selection
from kernelwatch.model.errors import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    existing_suites.add_arguments(parser)
    working_tree.add_arguments(parser)
    parser.add_argument("--probes", action="store_true", help="check odd sizes, strides and hard values too")


def execute(args: argparse.Namespace) -> ExitCode:
    project = existing_suites.working_tree_project(args)
    run = working_tree.WorkingTreeRun(args, project)
    selection = selection_from(args, project, takes_unlisted=True)
    with working_tree.open_side(project, args.environment) as side:
        working_tree.require_fresh_build(side)
        existing_suites.lay_out_in(side)
        if not (cases := selection.apply(known := side.discover())):
            return report_empty_selection(known, selection)
        run.suite_cases = known
        return run.measure(side, cases, skips={})
