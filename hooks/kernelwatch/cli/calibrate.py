"""Count the gate's false alarms and detections on this machine, by comparing a commit with itself."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from kernelwatch.cli import arguments
from kernelwatch.config.project import find_config, find_project
from kernelwatch.formatting.terminal import show
from kernelwatch.gate import calibration_summary
from kernelwatch.gate.calibration import FEWEST_PAIRS, FEWEST_TRIALS, Calibration
from kernelwatch.gate.gate import Gate, Rules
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
    from kernelwatch.asv_plugin.launcher import asv_project, commit_beside_itself

    config = find_config(Path.cwd())
    project = find_project(config.parent)
    selection, rules = arguments.selection_from(args, project), Rules(threshold=args.threshold)
    found, stopped = Calibration(), None
    with asv_project(config) as conf:
        try:
            with (
                time_budget(args.budget, calibration_summary.SECONDS_NEEDED),
                commit_beside_itself(conf, args.commit, args.environment) as pair,
            ):
                cases = selection.share(pair.suites.cases(selection))
                for trial in range(args.trials):
                    print(f"Trial {trial + 1} of {args.trials}", file=sys.stderr)
                    gate = Gate(pair.suites, found.usable(cases), rules)
                    if found.count_unplanted(gate.run(), gate.evidence.values()):
                        sizes = found.sizes_to_plant(cases, args.slowdowns)
                        gate = Gate(pair.suites, found.usable(cases), replace(rules, planted=sizes))
                        found.count_planted(gate.run(), sizes)
                for _ in range(FEWEST_PAIRS if args.trials >= FEWEST_TRIALS else 0):
                    gate = Gate(pair.suites, found.short_of_pairs(cases), rules)
                    gate.run()
                    found.add_noise(gate.evidence.values())
        except (BudgetSpent, KeyboardInterrupt) as stop:
            stopped = stop
            show(["Stopped early. What follows counts the comparisons that had finished."])
        except NotComparableError as error:
            show([*(error.log or "").splitlines(), str(error)])
    figures = calibration_summary.figures_of(found, args.threshold or project.settings.threshold)
    if args.save_json:
        write_json(args.save_json, figures)
    show(calibration_summary.calibration_as_text(found, figures, args.slowdowns))
    if isinstance(stopped, KeyboardInterrupt):
        return ExitCode.INTERRUPTED
    return ExitCode.OK if found.runs else ExitCode.UNDECIDED
