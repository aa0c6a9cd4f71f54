"""Count the gate's false alarms and detections on this machine, by comparing a commit with itself."""

import argparse
from pathlib import Path

from kernelwatch.builds.commits import commit_of_working_tree, resolve_commit
from kernelwatch.builds.pair import environments_for
from kernelwatch.cli import arguments
from kernelwatch.config.project import find_config, find_project
from kernelwatch.formatting.terminal import show
from kernelwatch.gate import calibration_summary
from kernelwatch.gate.calibration import Calibration
from kernelwatch.gate.commit_pair import open_pair
from kernelwatch.gate.gate import Rules
from kernelwatch.model.errors import ExitCode, NotComparableError
from kernelwatch.system.files import write_json
from kernelwatch.system.time_budget import BudgetSpent, time_budget


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commit", metavar="COMMIT", nargs="?", help="the working tree, if left out")
    add = arguments.add_gate_options(parser).add_argument
    add("--trials", type=arguments.at_least(1), default=5, metavar="N", help="each is two comparisons (5)")
    sizes, text = [0.02, 0.05, 0.1, 0.2], "the sizes to plant (0.02 0.05 0.1 0.2)"
    add("--slowdowns", type=arguments.positive_fraction, nargs="+", default=sizes, metavar="F", help=text)
    parser.add_argument("--save-json", type=arguments.output_file, metavar="PATH")


def execute(args: argparse.Namespace) -> ExitCode:
    from kernelwatch.asv_plugin.launcher import asv_project

    config = find_config(Path.cwd())
    project = find_project(config.parent)
    selection, rules = (
        arguments.selection_from(args, project),
        Rules(threshold=args.threshold, compares_results=False),
    )
    calibration, stopped = Calibration(), None
    with asv_project(config) as workspace:
        try:
            with time_budget(arguments.budget_from(args), calibration_summary.SECONDS_NEEDED):
                repository = workspace.repository
                repository.pull()
                commit = (
                    resolve_commit(repository, args.commit)
                    if args.commit
                    else commit_of_working_tree(workspace)
                )
                with open_pair(environments_for(workspace, args.environment)[0], commit, commit) as pair:
                    cases = selection.share(pair.suites.cases(selection))
                    calibration.run(pair.suites, cases, rules, args.trials, args.slowdowns)
        except (BudgetSpent, KeyboardInterrupt) as stop:
            stopped = stop
            show(["Stopped early. What follows counts the comparisons that had finished."])
        except NotComparableError as error:
            show([*(error.log or "").splitlines(), str(error)])
    figures = calibration_summary.figures_of(calibration, args.threshold or project.settings.threshold)
    if args.save_json:
        write_json(args.save_json, figures)
    show(calibration_summary.calibration_as_text(calibration, figures, args.slowdowns))
    if isinstance(stopped, KeyboardInterrupt):
        return ExitCode.INTERRUPTED
    return ExitCode.OK if calibration.runs else ExitCode.UNDECIDED
