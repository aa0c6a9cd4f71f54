"""List the cases that `run` would select."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelwatch.cli.arguments import add_selection, selection_from
from kernelwatch.engine.case import Case
from kernelwatch.engine.engine import Engine
from kernelwatch.engine.interpreter import Interpreter
from kernelwatch.exit_codes import ExitCode
from kernelwatch.options import Options
from kernelwatch.project import find_project
from kernelwatch.terminal import aligned, printable, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)


def execute(args: argparse.Namespace) -> ExitCode:
    project = find_project(Path.cwd())
    options = Options(cache_dir=str(project.settings.cache_dir))
    with Engine(project, Interpreter.current(project.source_dir), options) as engine:
        known = engine.discover()
    cases = selection_from(args, project).apply(known)
    if not cases:
        return report_empty_selection(known)
    rows = {
        case.record_name: [case.record_name, case.device, case.dtype, case.size, " ".join(sorted(case.tags))]
        for case in cases
    }
    show(aligned([["name", "device", "dtype", "size", "tags"], *rows.values()], text_columns=5))
    return ExitCode.OK


def report_empty_selection(known: Sequence[Case]) -> ExitCode:
    workloads = ", ".join(sorted({case.workload for case in known}))
    reason = f"the workloads are {workloads}" if known else "the suite has no kernelwatch.Benchmark class"
    print(f"kernelwatch: no case is selected; {printable(reason)}", file=sys.stderr)
    return ExitCode.UNDECIDED
