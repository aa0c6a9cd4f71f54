"""Join the reports of shards into one verdict, or their results into one history."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelwatch.cli.arguments import add_report_outputs, save_report_outputs
from kernelwatch.errors import BadInputError
from kernelwatch.exit_codes import ExitCode
from kernelwatch.history.merging import Merged, merge_results, results_folders
from kernelwatch.project import find_config, results_dir_of
from kernelwatch.reports import text
from kernelwatch.reports.merging import merge_reports
from kernelwatch.reports.reading import read_report
from kernelwatch.terminal import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="PATH", help="a report, or a folder with reports or results"
    )
    parser.add_argument(
        "--results-dir", type=Path, metavar="PATH", help="where results go (asv's results_dir)"
    )
    parser.add_argument("--strict", action="store_true", help="an inconclusive case fails")
    add_report_outputs(parser)


def execute(args: argparse.Namespace) -> ExitCode:
    for source in args.sources:
        if not source.exists():
            raise BadInputError(f"there is no {source}")
    folders = results_folders(args.sources)
    reports = [path for path in _json_files(args.sources) if not set(folders) & set(path.parents)]
    if not folders:
        return _conclude(reports, args)
    if reports:
        raise BadInputError(f"{folders[0]} holds results, and {reports[0]} does not; merge reports apart")
    target = args.results_dir or results_dir_of(find_config(Path.cwd()))
    return announce(merge_results(folders, target), str(target))


def announce(merged: Merged, where: str) -> ExitCode:
    show(
        [
            *merged.problems,
            f"Joined {merged.files} result file{'' if merged.files == 1 else 's'} into {where}.",
        ]
    )
    return ExitCode.UNDECIDED if merged.problems else ExitCode.OK


def _json_files(sources: Sequence[Path]) -> Iterator[Path]:
    found = (
        path
        for source in sources
        for path in (sorted(source.rglob("*.json")) if source.is_dir() else [source])
    )
    yield from {path.resolve(): path for path in found}.values()


def _conclude(paths: Sequence[Path], args: argparse.Namespace) -> ExitCode:
    reports, unreadable = [], []
    for path in paths:
        try:
            reports.append(read_report(path))
        except BadInputError as error:
            unreadable.append(str(error))
    report = merge_reports(reports, unreadable)
    report.strict |= args.strict
    save_report_outputs(args, report)
    show(text.render(report, text.Layout()))
    return report.exit_code
