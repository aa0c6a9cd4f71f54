"""What changes in asv's commands: a session around each, and which of them may store results."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from asv import util
from asv.commands import Command, find, run
from asv.commands.continuous import Continuous
from asv.commands.setup import Setup
from asv.console import log

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.environments import provision
from kernelwatch.asv_plugin.patching import wrap
from kernelwatch.asv_plugin.runner import run_benchmarks
from kernelwatch.errors import BadInputError
from kernelwatch.exit_codes import ExitCode


def install() -> None:
    wrap(run.Run, "run", _run)
    wrap(Setup, "run", _setup)
    wrap(Continuous, "run", _continuous)
    wrap(find.Find, "run", _find)
    for module in (run, find):
        wrap(module, "run_benchmarks", run_benchmarks)
    for command in util.iter_subclasses(Command):
        wrap(command, "run_from_conf_args", _in_a_session)


def _in_a_session(original: Any, conf: Any, args: Any, **kwargs: Any) -> Any:
    if cores := (getattr(args, "attribute", None) or {}).get("cpu_affinity"):
        psutil.Process().cpu_affinity(cores)  # workers inherit it, and count their threads by it
    try:
        with session.session_for(conf) as state:
            if state.settings.stock:
                conf.results_dir = f"{Path(conf.results_dir)}-stock"
                conf.html_dir = f"{Path(conf.html_dir)}-stock"
            return original(conf, args, **kwargs)
    except BadInputError as error:
        log.error(str(error))
        return int(ExitCode.BAD_INPUT)
    except KeyboardInterrupt:
        raise util.UserError("Interrupted.") from None


def _run(original: Any, conf: Any, **arguments: Any) -> Any:
    if arguments.get("quick") and "_returns" not in arguments:  # `asv continuous` reads its results back
        arguments |= {"dry_run": True, "interleave_rounds": False}
    session.current().results_dir = None if arguments.get("dry_run") else conf.results_dir
    return original(conf, **arguments)


def _setup(original: Any, conf: Any, **arguments: Any) -> None:
    for environment in original(conf, **arguments):
        provision(environment, session.current().settings)


def _continuous(original: Any, conf: Any, **arguments: Any) -> Any:
    """A comparison leaves the history alone."""
    with TemporaryDirectory(prefix="kernelwatch-") as conf.results_dir:
        return original(conf, **arguments)


def _find(original: Any, conf: Any, *args: Any, **arguments: Any) -> Any:
    return original(conf, *args, **(arguments | {"skip_save": True}))
