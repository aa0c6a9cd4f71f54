"""Find which value of an axis is fastest in the working tree: a block size, a variant or a dtype."""

import argparse
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from kernelwatch.cli import arguments, working_tree
from kernelwatch.cli.listing import report_empty_selection
from kernelwatch.config.project import find_project
from kernelwatch.formatting.terminal import show
from kernelwatch.measuring.side import Side
from kernelwatch.model.errors import BadInputError, ExitCode
from kernelwatch.race.plot import ranking_as_svg
from kernelwatch.race.rounds import MOST_SIDES, groups_over, race, results_of
from kernelwatch.race.table import ranking_as_table
from kernelwatch.system.files import write_atomically, write_json

_MEMORY_SHARE = 0.9  # for all sides together


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--over", required=True, metavar="AXIS", help="variant, device, dtype, size or a further axis")
    arguments.add_selection(parser)
    arguments.add_environment(parser)
    add("--cold-cache", action="store_true", help="flush the device's cache before each sample")
    add("--save-json", type=arguments.output_file, metavar="PATH")
    add("--save-plot", type=arguments.output_file, metavar="PATH", help="a picture, in SVG")


def execute(args: argparse.Namespace) -> ExitCode:
    if args.save_plot and args.save_plot.suffix.lower() != ".svg":
        raise BadInputError(f"the plot is in SVG; call it {args.save_plot.with_suffix('.svg').name}")
    project = find_project(Path.cwd())
    selection, is_interrupted = arguments.selection_from(args, project, takes_unlisted=True), False
    with ExitStack() as stack:
        first = stack.enter_context(working_tree.open_side(project, args.environment))
        working_tree.require_fresh_build(first)
        if not (cases := replace(selection, shard=None).apply(known := first.discover())):
            return report_empty_selection(known, selection)
        groups = groups_over(args.over, cases)
        runnable = (
            sum(first.has_device_for(case) for case, _ in each.candidates.values()) for each in groups
        )
        count = max(2, min(max(runnable), MOST_SIDES))
        first.pool.close()
        share, memory = _MEMORY_SHARE / count, first.options.memory_bytes
        options = replace(
            first.options, memory_bytes=memory and int(share * memory), device_memory_share=share
        )
        sides = [stack.enter_context(Side(project, first.interpreter, options)) for _ in range(count)]
        for side in sides:
            side.devices = first.devices
        try:
            race(sides, groups, args.cold_cache or project.settings.cold_cache)
        except KeyboardInterrupt:
            is_interrupted = True
    ranking = [row for group in groups for row in results_of(group)]
    show(ranking_as_table(ranking, args.over))
    if args.save_json:
        write_json(args.save_json, list(map(asdict, ranking)))
    if args.save_plot:
        write_atomically(args.save_plot, ranking_as_svg(ranking, args.over).encode())
    if is_interrupted:
        return ExitCode.INTERRUPTED
    if any(row.status not in ("ok", "skipped") for row in ranking):
        return ExitCode.WORSE
    return ExitCode.OK if any(row.place for row in ranking) else ExitCode.UNDECIDED
