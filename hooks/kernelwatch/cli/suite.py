"""Run an OpenCL suite in oclk's format, or a GEMM suite in AOCL-DLP's."""

import argparse
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from kernelwatch.cli import working_tree
from kernelwatch.cli.arguments import add_selection, positive_amount, selection_from
from kernelwatch.config.project import Project, project_for_suites
from kernelwatch.formatting.terminal import show
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import DEFAULT_PRESET, EVERYTHING, Case
from kernelwatch.model.errors import BadInputError, ExitCode
from kernelwatch.records.record import Record
from kernelwatch.suites.entries import SuiteCase
from kernelwatch.suites.folder import FILE_VARIABLE, FOLDER_VARIABLE
from kernelwatch.suites.groups import case_for
from kernelwatch.suites.reading import DEVICES, SuiteFile, read_suite, schema_of

_MANY_CASES = 100  # of one variant; waiting for each one's time to settle would take most of such a run
_Pairs = list[tuple[Case, SuiteCase]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("file", type=Path, metavar="FILE", nargs="?")
    what.add_argument("--schema", choices=DEVICES, help="print a format's JSON Schema")
    parser.add_argument("--list", action="store_true", help="expand the file without running it")
    parser.add_argument("--verbose", action="store_true", help="print each case's full parameters")
    text = "skip a GEMM with more work a call; inf lifts the cap"
    parser.add_argument("--max-gflop", type=positive_amount, metavar="N", help=text)
    add_selection(parser)
    working_tree.add_arguments(parser)


def execute(args: argparse.Namespace) -> ExitCode:
    if args.schema:
        print(json.dumps(schema_of(args.schema), indent=2))
        return ExitCode.OK
    project = project_for_suites(Path.cwd())
    if args.max_gflop:
        project = replace(project, settings=project.settings.model_copy(update={"max_gflop": args.max_gflop}))
    suite = read_suite(args.file, Path.cwd())
    show((f"kernelwatch: warning: {warning}" for warning in suite.warnings), on_stderr=True)
    run, chosen = working_tree.WorkingTreeRun(args, project), _select(suite, args, project)
    if not chosen:
        show([f"kernelwatch: no case is selected, of the file's {len(suite.cases)}"], on_stderr=True)
        return ExitCode.UNDECIDED
    cap = project.settings.max_gflop
    if args.list:
        run.save(_list(chosen, suite, args.verbose, cap))
        return ExitCode.OK
    if suite.format == "opencl":
        from kernelwatch.suites.opencl.sources import require_sources

        require_sources(described.spec for _, described in chosen)

    distinct = dict(chosen)
    if args.verbose:
        show(_parameters(case.name, described) for case, described in distinct.items())
    skips = {case: why for case, each in distinct.items() if (why := each.invalid or each.too_much_work(cap))}
    cases = sorted(distinct, key=lambda case: DEVICES[suite.format].index(case.device))
    by_variant = Counter(case.device for case in cases if case not in skips)
    settles_once = any(count >= _MANY_CASES for count in by_variant.values())
    with working_tree.open_side(project, args.environment) as side:
        file = {FILE_VARIABLE: str(args.file.absolute()), FOLDER_VARIABLE: str(Path.cwd())}
        side.interpreter = replace(side.interpreter, overrides={**side.interpreter.overrides, **file})
        return run.measure(side, cases, skips, settles_once, order=list(distinct))


def _select(suite: SuiteFile, args: argparse.Namespace, project: Project) -> _Pairs:
    """The selected cases, each with its entry. With --list each comes once, and not once for each variant."""
    if args.preset not in (None, DEFAULT_PRESET, EVERYTHING):
        raise BadInputError(f"a file has no preset {args.preset!r}")
    selection, devices = replace(selection_from(args, project), preset=EVERYTHING), DEVICES[suite.format]
    if suite.cases:
        probes = [case_for(suite.cases[0], device) for device in devices]
        usable = Selection(devices=selection.devices, preset=EVERYTHING).apply(probes)
        devices = [case.device for case in (usable[:1] if args.list else usable)]
    pairs = [(case_for(described, device), described) for described in suite.cases for device in devices]
    wanted = set(replace(selection, devices=()).apply([case for case, _ in pairs]))
    return [pair for pair in pairs if pair[0] in wanted]


def _list(chosen: _Pairs, suite: SuiteFile, is_verbose: bool, max_gflop: float) -> list[Record]:
    records, lines, seen = [], [], Counter[str]()
    has_one_variant = len(DEVICES[suite.format]) == 1
    for case, described in chosen:
        name = case.label or f"{case.workload}_{case.size}_{case.dtype}"
        seen[name] += 1
        record = Record(
            name=name if seen[name] == 1 else f"{name}#{seen[name]}",
            device=case.kind if has_one_variant else None,
            dtype=case.dtype,
            workload=case.workload,
            variant=case.variant if has_one_variant else None,
            size=case.size,
            status="skipped" if described.invalid else "listed",
            reason=described.invalid,
            notes=described.too_much_work(max_gflop),
        )
        records.append(record)
        note = f"  ({record.notes})" if record.notes else ""
        lines.append(record.name + (f"  skipped: {record.reason}" if record.reason else note))
        if is_verbose:
            lines.append(_parameters("   ", described))
    invalid = sum(record.status == "skipped" for record in records)
    over = sum(record.status == "listed" and bool(record.notes) for record in records)
    counts = f"{len(records)} cases: {len(records) - invalid} listed, {invalid} invalid"
    show([*lines, f"{counts}; {over} over the cap on work." if over else f"{counts}."])
    return records


def _parameters(title: str, described: SuiteCase) -> str:
    return " ".join([title, *(f"{key}={value}" for key, value in described.parameters().items())])
