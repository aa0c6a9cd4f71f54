"""List the open regressions of the stored history, by the commits that caused them."""

import argparse
from pathlib import Path

from kernelwatch.cli.arguments import output_file
from kernelwatch.config.project import find_config
from kernelwatch.formatting.terminal import show
from kernelwatch.model.errors import BadInputError, ExitCode
from kernelwatch.system.files import write_atomically, write_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for kind in ("json", "markdown"):
        parser.add_argument(f"--save-{kind}", type=output_file, metavar="PATH")


def execute(args: argparse.Namespace) -> ExitCode:
    from kernelwatch.asv_plugin.launcher import stored_branches
    from kernelwatch.history.regressions.text import (
        doubts_in,
        open_causes,
        regressions_as_markdown,
        regressions_as_text,
    )

    branches = stored_branches(find_config(Path.cwd()))
    damaged = branches[0].history.damaged if branches else []
    if not damaged and not any(branch.series for branch in branches):
        names = ", ".join(branch.name for branch in branches)
        raise BadInputError(f"no stored result is of a commit of {names}; `asv run` makes some")
    causes, doubts = open_causes(branches), doubts_in(branches)
    if args.save_json:
        write_json(args.save_json, [each.as_entry() for each in causes])
    if args.save_markdown:
        markdown = regressions_as_markdown(causes, doubts, branches)
        write_atomically(args.save_markdown, markdown.encode(errors="replace"))
    show(regressions_as_text(causes, doubts, branches))
    if damaged:
        return ExitCode.BAD_INPUT
    return ExitCode.WORSE if causes else ExitCode.UNDECIDED if doubts else ExitCode.OK
