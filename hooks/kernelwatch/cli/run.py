"""Time and check the working tree. Writes no history."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernelwatch.cli.arguments import add_selection, at_least, fraction, output_file, selection_from
from kernelwatch.cli.listing import report_empty_selection
from kernelwatch.devices.description import Ceilings, Description
from kernelwatch.engine.case import Case, Outcome
from kernelwatch.engine.engine import Engine
from kernelwatch.engine.interpreter import Interpreter
from kernelwatch.errors import BadInputError
from kernelwatch.exit_codes import ExitCode
from kernelwatch.hardware.survey import measuring_options, survey
from kernelwatch.project import find_project
from kernelwatch.results import table
from kernelwatch.results.records import Record, make_records
from kernelwatch.results.reference import Reference
from kernelwatch.results.saving import save_csv, save_json, stored_rows
from kernelwatch.terminal import printable, progress, show
from kernelwatch.timing.plan import Sampling


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    group = parser.add_argument_group("sampling")
    group.add_argument(
        "--warmup",
        type=at_least(0),
        default=Sampling.warmup,
        metavar="N",
        help="fewest untimed calls (%(default)s)",
    )
    group.add_argument("--iters", type=at_least(1), metavar="N", help=f"samples ({Sampling.iters})")
    group.add_argument(
        "--cold-cache", action="store_true", help="flush the device's cache before each sample"
    )
    group = parser.add_argument_group("output")
    group.add_argument("--check-outputs", action="store_true", help="print the error; the check always runs")
    group.add_argument("--save-csv", type=output_file, metavar="PATH", help="keeps the file's other rows")
    group.add_argument("--save-json", type=output_file, metavar="PATH")
    group = parser.add_argument_group("comparison with an earlier CSV")
    group.add_argument("--reference-csv", type=Path, metavar="PATH")
    group.add_argument("--reference-arch", metavar="NAME", help="whose rows to use (each case's own)")
    group.add_argument(
        "--regression-tol",
        type=fraction,
        default=0.05,
        metavar="F",
        help="flag speed-ups below 1 - F (%(default)s)",
    )


def execute(args: argparse.Namespace) -> ExitCode:
    project = find_project(Path.cwd())
    if args.reference_arch and not args.reference_csv:
        raise BadInputError("--reference-arch needs --reference-csv")
    reference = args.reference_csv and Reference(args.reference_csv, args.reference_arch, args.regression_tol)
    if args.save_csv:
        stored_rows(args.save_csv)  # a file that cannot be added to is refused before the run, not after
    sampling = Sampling(warmup=args.warmup, cold_cache=args.cold_cache or project.settings.cold_cache)
    options = measuring_options(survey(project.settings), project.settings)

    with Engine(project, Interpreter.current(project.source_dir), options) as engine:
        known = engine.discover()
        cases = selection_from(args, project).apply(known)
        if not cases:
            return report_empty_selection(known)
        records, interrupted = _measure(engine, cases, sampling, args.iters)

    if args.save_json:
        save_json(args.save_json, records)
    if args.save_csv:
        save_csv(args.save_csv, records, _is_reference(args.save_csv, args.reference_csv))
    show(table.render(records, reference, args.check_outputs))
    code = _conclude(records, reference)
    return ExitCode.INTERRUPTED if interrupted else code


def _measure(
    engine: Engine, cases: Sequence[Case], sampling: Sampling, iters: int | None
) -> tuple[list[Record], bool]:
    outcomes: dict[Case, Outcome] = {}
    devices: dict[str, Description] = {}
    ceilings: dict[str, Ceilings | None] = {}
    interrupted = False
    try:
        with progress(len(cases)) as step:
            for case in cases:
                step(case.name)
                if case.kind not in devices and isinstance(device := engine.device(case.kind), Description):
                    devices[case.kind], ceilings[case.kind] = device, engine.ceilings(case.kind)
                if iters:  # a number that the user typed gets all the time that the case can spare
                    sampling = replace(sampling, iters=iters, sampling_seconds=engine.timeout_of(case) / 3)
                outcomes[case] = engine.measure(case, sampling)
    except KeyboardInterrupt:
        interrupted = True
    for case, outcome in outcomes.items():
        if outcome.is_failure and outcome.output:
            lines = [f"--- output of {case.name}", *outcome.output.splitlines()]
            print(*map(printable, lines), sep="\n", file=sys.stderr)
    if interrupted:
        print(f"kernelwatch: interrupted after {len(outcomes)} of {len(cases)} cases", file=sys.stderr)
    return make_records(outcomes, devices, ceilings, sampling.cold_cache), interrupted


def _is_reference(target: Path, reference: Path | None) -> bool:
    return "reference" in target.name.casefold() or (
        reference is not None and reference.resolve() == target.resolve()
    )


def _conclude(records: Sequence[Record], reference: Reference | None) -> ExitCode:
    counts = Counter(record.status for record in records)
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    matched = reference.matched(records) if reference else 0
    regressed = reference.regressed(records) if reference else 0
    if not counts["ok"]:
        summary = f"Nothing was measured{': ' if summary else ''}{summary}"
    elif reference and not matched:
        summary += (
            f"; no reference row matched (its architectures: {', '.join(reference.architectures) or 'none'})"
        )
    elif reference:
        summary += f"; {matched} matched the reference, of which {regressed} regressed"
    show([f"{summary}."])
    if regressed or counts.keys() - {"ok", "skipped"}:
        return ExitCode.WORSE
    return ExitCode.OK if counts["ok"] and (matched or not reference) else ExitCode.UNDECIDED
