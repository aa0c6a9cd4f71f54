"""The `kernelwatch` command: one module a subcommand."""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from kernelwatch.config.default_python import make_python_variable_absolute
from kernelwatch.formatting.terminal import show
from kernelwatch.model.errors import BadInputError, ExitCode, plainly
from kernelwatch.system.interrupts import interruptible

_COMMANDS = (
    "run",
    "list",
    "suite",
    "report",
    "compare",
    "explain",
    "race",
    "regressions",
    "calibrate",
    "doctor",
    "init",
    "merge",
    "ci",
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # No abbreviations: one that works today would break when a flag is added.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise BadInputError(message)


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # it would slow every command's start

        show([f"kernelwatch {version('kernelwatch')}"])
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = _Parser(prog="kernelwatch", description="Time and check CPU and GPU kernels.")
    parser.set_defaults(started=time.monotonic())
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True)
    # Only the one that is named is imported.
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        module = import_module(f"{__name__}.{'listing' if name == 'list' else name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(execute=module.execute, command=command)
    try:
        args, unknown = parser.parse_known_args(arguments)
        if unknown:
            flags = ", ".join(flag for flag in args.command._option_string_actions if flag.startswith("--"))
            raise BadInputError(f"unknown argument {unknown[0]!r}; choose from: {flags}")
        make_python_variable_absolute()
        with interruptible():
            code = args.execute(args)
        sys.stdout.flush()
        return int(code)
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except BrokenPipeError:  # as under `| head`; Python would otherwise complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.OUTPUT_CLOSED
    except (BadInputError, OSError) as error:
        show([f"kernelwatch: {plainly(error)}"], on_stderr=True)
        return ExitCode.BAD_INPUT
