"""Say why cases differ between two commits, or between a commit and the working tree."""

import argparse
from dataclasses import asdict

from kernelwatch.cli import arguments, existing_suites
from kernelwatch.cli.compare import add_commits, run_gate, source_of_the_gate
from kernelwatch.formatting.terminal import show
from kernelwatch.gate.gate import Rules
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import explanations_as_text
from kernelwatch.model.errors import BadInputError, ExitCode
from kernelwatch.system.files import write_json

_FORMAT = 1
_KEYS = (
    *("name", "verdict", "ratio", "reason", "identical", "compiled", "explained", "explanation"),
    *("cause", "profiled", "unexamined", "to_bisect"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_commits(parser)
    text = "also profile the cases that run the same code on both sides"
    group = arguments.add_gate_options(parser)
    arguments.add_side_environments(group)
    existing_suites.add_arguments(parser)
    group.add_argument("--measure-all", action="store_true", help=text)
    text = "find which of the commits between BASE and HEAD did it"
    group.add_argument("--bisect", action="store_true", help=text)
    group = parser.add_argument_group("output")
    group.add_argument("--save-json", type=arguments.output_file, metavar="PATH")


def execute(args: argparse.Namespace) -> ExitCode:
    if args.bisect and (args.base_env or args.head_env):
        raise BadInputError(
            "--bisect compares commits in one environment; leave out --base-env and --head-env"
        )
    report = Report(args.base, args.head or "", head_is_working_tree=args.head is None)
    rules = Rules(args.threshold, measures_all=args.measure_all, explains_all=True, bisects=args.bisect)
    run_gate(args, source_of_the_gate(args), report, rules)
    if args.save_json:
        cases = [{key: each[key] for key in _KEYS} for each in map(asdict, report.worst_first())]
        details = {key: vars(report)[key] for key in ("base", "head", "notes", "problem", "flame_graph")}
        details["environments"] = report.environments and asdict(report.environments)
        write_json(args.save_json, {"format": _FORMAT, **details, "cases": cases})
    show(explanations_as_text(report))
    # Explaining a failing case is this command's job, so that is a success.
    return ExitCode.OK if report.exit_code == ExitCode.WORSE else report.exit_code
