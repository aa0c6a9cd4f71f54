"""Compare the variants of each workload, from the CSV files that `run` and `suite` save."""

import argparse
from pathlib import Path

from kernelwatch.cli.arguments import add_list, output_file
from kernelwatch.formatting.terminal import show
from kernelwatch.model.errors import BadInputError, ExitCode
from kernelwatch.records.csv_reader import CsvRow, rows_by_place, size_in
from kernelwatch.records.variant_tables import variants_as_markdown, variants_as_text
from kernelwatch.records.variants import VARIANT_COLUMNS, compare_variants
from kernelwatch.system.files import write_atomically, write_csv

_NEEDED_COLUMNS = ("workload", "device", "variant", "dtype", "size", "status", "fwd_ms")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="CSV", nargs="+", type=Path, help="a later row replaces an earlier one")
    add("--baseline", metavar="KIND/VARIANT", help="such as cpu/numpy (each variant's natural one)")
    add_list(parser, "--architecture", "only the rows of processors whose names contain one of these", "TEXT")
    add("--save-csv", type=output_file, metavar="PATH")
    add("--save-markdown", type=output_file, metavar="PATH")


def execute(args: argparse.Namespace) -> ExitCode:
    for target in filter(None, (args.save_csv, args.save_markdown)):
        if target.resolve() in map(Path.resolve, args.files):
            raise BadInputError(f"{target} holds the measurements; save the report under another name")
    rows = [row for path in args.files for row in _records_in(path)]
    entries = compare_variants(_of_architectures(rows, args.architecture), args.baseline)
    if args.save_csv:
        write_csv(args.save_csv, VARIANT_COLUMNS, [entry.as_row() for entry in entries])
    if args.save_markdown:
        write_atomically(args.save_markdown, variants_as_markdown(entries, args.baseline).encode())
    show(variants_as_text(entries, args.baseline))
    if any(entry.status in ("failed", "wrong", "timeout") for entry in entries):
        return ExitCode.WORSE
    if any(entry.median_ms for entry in entries):
        return ExitCode.OK
    show(["Nothing was measured."])
    return ExitCode.UNDECIDED


def _records_in(path: Path) -> list[CsvRow]:
    rows = rows_by_place(path)
    for row in rows.values():
        if missing := [column for column in _NEEDED_COLUMNS if column not in row]:
            problem = f"{row.get('name')} has no {missing[0]}"
            raise BadInputError(f"{path}: {problem}; save it with `run --save-csv`")
    # A file may also hold another program's rows.
    return [row | {"size": size_in(row, where)} for where, row in rows.items() if row["variant"]]


def _of_architectures(rows: list[CsvRow], wanted: list[str]) -> list[CsvRow]:
    known = dict.fromkeys(str(row["architecture"]) for row in rows if row.get("architecture"))
    chosen = set()
    for text in wanted:
        if not (matching := {name for name in known if text.casefold() in name.casefold()}):
            raise BadInputError(f"unknown architecture {text!r}; choose from: {', '.join(known) or 'none'}")
        chosen |= matching
    return [row for row in rows if not wanted or row.get("architecture") in chosen]
