"""List the cases that `run` would select."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from kernelwatch.cli import existing_suites
from kernelwatch.cli.arguments import add_environment, add_selection, selection_from
from kernelwatch.cli.working_tree import open_side
from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import EVERYTHING, FIRST_AXES, Case
from kernelwatch.model.errors import ExitCode
from kernelwatch.model.worker_options import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    existing_suites.add_arguments(parser)
    add_environment(parser)


def execute(args: argparse.Namespace) -> ExitCode:
    project = existing_suites.working_tree_project(args)
    toolchain = project.settings.chosen_toolchain
    devices = toolchain.devices if toolchain else None
    options = Options(cache_dir=str(project.settings.cache_dir), devices=devices)
    with open_side(project, args.environment, options, builds_toolchain=False) as side:
        existing_suites.lay_out_in(side)
        known = side.discover()
    selection = selection_from(args, project, takes_unlisted=True)
    if not (cases := selection.apply(known)):
        return report_empty_selection(known, selection)
    axes = list(dict.fromkeys(axis.name for case in cases for axis in case.axes))
    rows = {}
    for case in cases:
        further = (str(case.further.get(axis, "")) for axis in axes)
        rows[case.record_name] = [case.record_name, *case.params, *further, " ".join(sorted(case.tags))]
    titles = ["name", *FIRST_AXES, *axes, "tags"]
    columns = len(titles) if any(case.source.describes_cases for case in cases) else 1
    show(aligned([row[:columns] for row in (titles, *rows.values())], text_columns=columns))
    return ExitCode.OK


def report_empty_selection(known: Sequence[Case], selection: Selection) -> ExitCode:
    workloads = ", ".join(sorted({case.workload for case in known if case.workload}))
    reason = "`kernelwatch list` shows them all" if known else "the suite has no kernelwatch.Benchmark class"
    reason = f"the workloads are {workloads}" if workloads else reason
    if elsewhere := replace(selection, preset=EVERYTHING).apply(known):
        presets = sorted({name for case in elsewhere for name in case.presets})
        reason = f"those that match are in another --preset: {', '.join(presets)}"
    show([f"kernelwatch: no case is selected; {reason}"], on_stderr=True)
    return ExitCode.UNDECIDED
