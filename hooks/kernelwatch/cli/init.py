"""Set kernelwatch up in this repository. Nothing that exists is overwritten."""

import argparse
from pathlib import Path

from kernelwatch.cli.scaffolding.scaffold import Scaffold
from kernelwatch.formatting.terminal import show
from kernelwatch.model.errors import BadInputError, ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "where the workflows get kernelwatch, as pip reads it (this copy's git address)"
    parser.add_argument("--source", metavar="REQUIREMENT", help=text)


def execute(args: argparse.Namespace) -> ExitCode:
    scaffold = Scaffold(Path.cwd(), args.source)
    try:
        show(scaffold.build())
    except OSError as error:
        raise BadInputError(f"cannot write {error.filename}: {error.strerror}") from None
    show(["", *scaffold.to_do])
    show(["Commit these files. `kernelwatch compare HEAD` then judges uncommitted work."])
    return ExitCode.OK
