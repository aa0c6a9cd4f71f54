"""Join the reports of shards into one verdict, or their results into one history."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from kernelwatch.cli.arguments import add_report_outputs, save_report_outputs
from kernelwatch.config.project import find_config, results_dir_of
from kernelwatch.formatting.terminal import show
from kernelwatch.gate.report.files import read_report
from kernelwatch.gate.report.merging import merge_reports
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import report_as_text
from kernelwatch.history.storage.joining import Merged, merge_results, results_folders
from kernelwatch.model.errors import BadInputError, ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", type=Path, metavar="PATH", help="a report, or a folder with reports or results")
    add("--results-dir", type=Path, metavar="PATH", help="where results go (asv's results_dir)")
    add("--strict", action="store_true", help="an inconclusive case fails")
    add_report_outputs(parser)


def execute(args: argparse.Namespace) -> ExitCode:
    for source in args.sources:
        if not source.exists():
            raise BadInputError(f"there is no {source}")
    folders = results_folders(args.sources)
    reports, unreadable = _read_reports(args.sources, folders)
    if folders and reports:
        raise BadInputError(f"there are reports as well as the results in {folders[0]}; merge them apart")
    if folders:
        if args.strict or args.save_json or args.save_markdown or args.save_csv:
            raise BadInputError(f"--strict and --save-* are for reports, and {folders[0]} holds results")
        target = args.results_dir or results_dir_of(find_config(Path.cwd()))
        return announce_merge(merge_results(folders, target), str(target))
    report = merge_reports(reports, unreadable)
    report.strict |= args.strict
    save_report_outputs(args, report)
    show(report_as_text(report))
    return report.exit_code


def announce_merge(merged: Merged, where: str) -> ExitCode:
    show(merged.problems)
    show([f"Joined {merged.files} result file{'' if merged.files == 1 else 's'} into {where}."])
    return ExitCode.UNDECIDED if merged.problems else ExitCode.OK


def _read_reports(sources: Sequence[Path], results: Sequence[Path]) -> tuple[list[Report], list[str]]:
    """The reports outside the results folders, and an error for each JSON file there that is no report."""
    paths = (path for each in sources for path in (sorted(each.rglob("*.json")) if each.is_dir() else [each]))
    reports, unreadable = [], []
    for path in {path.resolve(): path for path in paths if not set(results) & set(path.parents)}.values():
        try:
            reports.append(read_report(path))
        except BadInputError as error:
            unreadable.append(str(error))
    return reports, unreadable
