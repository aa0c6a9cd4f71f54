"""What changes in asv's commands: a session around each, and which of them may store results."""

import os
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from asv import environment, util
from asv.commands import Command, asv_profiling, run
from asv.commands.publish import Publish
from asv.console import log

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.continuous import continuous
from kernelwatch.asv_plugin.environments import environments_for, interpreter_of
from kernelwatch.asv_plugin.find import find
from kernelwatch.asv_plugin.kept_results import KeptResults, Tally
from kernelwatch.asv_plugin.patching import wrap, wrapped
from kernelwatch.asv_plugin.profiling import profile
from kernelwatch.asv_plugin.resuming import hiding_unfinished
from kernelwatch.asv_plugin.running import run_benchmarks
from kernelwatch.asv_plugin.side_environment import SideEnvironment, run_in
from kernelwatch.asv_plugin.turns import taking_turns
from kernelwatch.builds.configurations import judge_by_base
from kernelwatch.config.settings import read_settings
from kernelwatch.formatting.terminal import printable, show
from kernelwatch.gate.report.markdown import save_latest
from kernelwatch.gate.report.summary import Report
from kernelwatch.history.storage.details import DetailsFile
from kernelwatch.history.storage.durations import durations_in, record_durations
from kernelwatch.history.storage.result_file import ResultFile
from kernelwatch.model.devices import showing_only
from kernelwatch.model.errors import BadInputError, ExitCode, plainly
from kernelwatch.system.descendants import watch_over_descendants
from kernelwatch.system.interrupts import interruptible

_ON_THE_GATE = {"continuous": continuous, "find": find}  # replaced whole
_LISTS_ENVIRONMENTS = {"setup": environment, "check": environment, "profile": asv_profiling}


def install() -> None:
    wrap(run.Run, "run", _run)
    wrap(run, "run_benchmarks", run_benchmarks)
    wrap(asv_profiling, "run_benchmarks", profile)
    wrap(environment.Environment, "__init__", _open_environment)
    wrap(environment.ExistingEnvironment, "__init__", _open_existing)
    wrap(environment.ExistingEnvironment, "run", _run_in_existing)
    wrap(Publish, "run", _publish)
    for command in util.iter_subclasses(Command):
        wrap(command, "run_from_conf_args", partial(_start, command.__name__.lower()))


def _start(name: str, original: Callable[..., Any], conf: Any, args: Any, **kwargs: Any) -> Any:
    if cores := (getattr(args, "attribute", None) or {}).get("cpu_affinity"):
        psutil.Process().cpu_affinity(cores)  # workers inherit it, and count their threads by it
    try:
        if name == "continuous":
            judge_by_base(
                conf, args.config and Path(args.config), args.base or f"{args.branch}^", args.branch
            )
        if read_settings(getattr(conf, "kernelwatch", {})).stock:
            conf.results_dir = f"{Path(conf.results_dir)}-stock"
            conf.html_dir = f"{Path(conf.html_dir)}-stock"
        else:
            original = _ON_THE_GATE.get(name, original)
        watch_over_descendants()
        turns = taking_turns(_LISTS_ENVIRONMENTS[name]) if name in _LISTS_ENVIRONMENTS else nullcontext()
        with interruptible(), session.session_for(conf), turns:
            session.current().is_profiling = name == "profile"
            session.current().config = args.config and Path(args.config)
            result = original(conf, args, **kwargs)
        return 0 if name == "setup" else result  # asv would exit with its list of environments, so with 1
    except (BadInputError, OSError) as error:
        if name == "continuous":  # an earlier report must not stand for this run
            with suppress(OSError):
                save_latest(Report.refusal(args.base or "", args.branch, plainly(error)))
        log.error(printable(plainly(error)))
        return int(ExitCode.BAD_INPUT)
    except KeyboardInterrupt:
        raise util.UserError("Interrupted.") from None


def _run(original: Any, conf: Any, **arguments: Any) -> Any:
    # Stock `asv continuous` reads its results back.
    if arguments.get("quick") and "_returns" not in arguments:
        arguments |= {"dry_run": True, "interleave_rounds": False}
    state = session.current()
    if state.settings.cuda_device:
        os.environ.update(showing_only(state.options.cuda_uuid))  # for the processes that asv starts

    def environments(stock: Any, conf: Any, specs: list[str] | None, **options: Any) -> list[Any]:
        """Given commits, a user's own environment lends its packages to each in turn."""
        found = environments_for(conf, specs) if specs else list(stock(conf, specs, **options))
        if specs and arguments.get("range_spec") is not None:
            lend = partial(SideEnvironment, conf, folder="run", cache_dir=state.settings.cache_dir)
            found = [each if each.can_install_project() else lend(each) for each in found]
        return found

    skips = arguments.get("skip_successful") or arguments.get("skip_existing_commits")
    tally = Tally(resumes=bool(skips) or arguments.get("range_spec") == "NEW")
    with ExitStack() as held:
        held.enter_context(wrapped(environment, "get_environments", environments))
        held.enter_context(taking_turns(environment))
        if not state.settings.stock:
            held.enter_context(wrapped(run, "Results", lambda _, *fields: KeptResults(tally, *fields)))
            held.enter_context(hiding_unfinished(tally, arguments))
        code = original(conf, **arguments)
    if not code and tally.has_tried and not tally.has_result:
        log.error("Nothing was measured: every selected case was skipped.")
        return int(ExitCode.UNDECIDED)
    try:
        if finished := [ResultFile.read(path) for path in state.finished if path.exists()]:
            newest = max(finished, key=lambda result: result.header["date"])
            record_durations(Path(conf.results_dir), durations_in(newest, DetailsFile(newest.path).stored))
    except (BadInputError, OSError) as error:
        log.warning(printable(f"The durations are not recorded: {plainly(error)}"))
    if state.finished and state.cases:
        log.flush()
        show(["", f"The results are in {conf.results_dir}. Next, `asv publish` makes the site from them."])
    return code


def _open_environment(original: Any, *arguments: Any, **options: Any) -> None:
    """asv reads the build's requirements from the working tree."""
    try:
        original(*arguments, **options)
    except ValueError as error:
        if type(error).__name__ != "TOMLDecodeError":  # of tomllib or of tomli
            raise
        raise BadInputError(f"cannot read pyproject.toml: {error}") from None


def _open_existing(original: Any, *arguments: Any) -> None:
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # for every process that starts in it, asv's own too
    original(*arguments)


def _run_in_existing(original: Any, existing: Any, args: list[str], **kwargs: Any) -> Any:
    return run_in(interpreter_of(existing, session.current().settings), args, **kwargs)


def _publish(original: Any, conf: Any, *arguments: Any, **options: Any) -> None:
    from kernelwatch.asv_plugin.publish import publish

    try:
        publish(original, conf, *arguments, **options)
    except BadInputError as error:
        raise util.UserError(printable(str(error))) from None
