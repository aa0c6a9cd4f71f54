"""Set kernelwatch up in this repository. Nothing that exists is overwritten."""

import argparse
from pathlib import Path

from kernelwatch.cli.scaffolding.scaffold import Scaffold
from kernelwatch.cli.scaffolding.workflows import WorkflowOptions
from kernelwatch.formatting.terminal import show
from kernelwatch.model.errors import BadInputError, ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "where the workflows get kernelwatch, as pip reads it (this copy's git address)"
    parser.add_argument("--source", metavar="REQUIREMENT", help=text)
    add = parser.add_argument_group("the workflows").add_argument
    add("--container", metavar="IMAGE", help="measure in this image, with its own Python and packages")
    add("--python", metavar="PATH", help="measure with this interpreter of the runner or the image")
    add(
        "--runner",
        metavar="LABEL",
        help="run every job on your own GPU runner, which has this label",
    )
    add("--label", metavar="NAME", help="run the gate only on pull requests that have this label")


def execute(args: argparse.Namespace) -> ExitCode:
    options = WorkflowOptions(args.container, args.python, args.runner, args.label)
    scaffold = Scaffold(Path.cwd(), args.source, options)
    try:
        show(scaffold.build())
    except OSError as error:
        raise BadInputError(f"cannot write {error.filename}: {error.strerror}") from None
    show(["", *scaffold.to_do])
    show(["Commit these files. `kernelwatch compare HEAD` then judges uncommitted work."])
    return ExitCode.OK
