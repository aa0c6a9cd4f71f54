"""Count the gate's false alarms and detections on this machine, by comparing a commit with itself."""

import argparse
import sys
from pathlib import Path

from kernelwatch.cli.arguments import (
    add_gate_options,
    add_selection,
    at_least,
    output_file,
    positive_fraction,
    selection_from,
)
from kernelwatch.errors import NotComparableError
from kernelwatch.exit_codes import ExitCode
from kernelwatch.files import write_json
from kernelwatch.project import find_config, find_project
from kernelwatch.terminal import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commit", metavar="COMMIT", nargs="?", help="the working tree, if left out")
    add_selection(parser)
    group = add_gate_options(parser)
    group.add_argument(
        "--trials", type=at_least(1), default=5, metavar="N", help="each is two comparisons (%(default)s)"
    )
    group.add_argument(
        "--slowdowns",
        type=positive_fraction,
        nargs="+",
        default=[0.02, 0.05, 0.1, 0.2],
        metavar="F",
        help="the sizes to plant (0.02 0.05 0.1 0.2)",
    )
    parser.add_argument("--save-json", type=output_file, metavar="PATH")


def execute(args: argparse.Namespace) -> ExitCode:
    from kernelwatch.asv_plugin.comparison import Request
    from kernelwatch.asv_plugin.launcher import asv_project, commit_beside_itself
    from kernelwatch.gate.budget import BudgetSpent, time_budget
    from kernelwatch.gate.calibration import Calibration
    from kernelwatch.gate.choice import choose_subjects, compile_patterns
    from kernelwatch.reports import calibration as summary

    config = find_config(Path.cwd())
    selection = selection_from(args, find_project(config.parent))
    request = Request(selection=selection, env_spec=args.environment, threshold=args.threshold)
    patterns, found, stopped = compile_patterns(args.bench), Calibration(), None
    with asv_project(config) as conf:
        rules = request.rules()
        try:
            with (
                time_budget(args.budget, summary.SECONDS_NEEDED),
                commit_beside_itself(conf, args.commit, request) as pair,
            ):
                subjects = choose_subjects(pair.base.catalogue, pair.head.catalogue, selection, patterns)
                for trial in range(args.trials):
                    print(f"Trial {trial + 1} of {args.trials}", file=sys.stderr)
                    found.add_trial(pair.base, pair.head, subjects, rules, args.slowdowns)
        except (BudgetSpent, KeyboardInterrupt) as stop:
            stopped = stop
            show(["Stopped early. What follows counts the comparisons that had finished."])
        except NotComparableError as error:
            show([*(error.log or "").splitlines(), str(error)])
    figures = summary.figures_of(found, rules.threshold)
    if args.save_json:
        write_json(args.save_json, figures)
    show(summary.render(found, figures, args.slowdowns))
    if isinstance(stopped, KeyboardInterrupt):
        return ExitCode.INTERRUPTED
    return ExitCode.OK if found.runs else ExitCode.UNDECIDED
