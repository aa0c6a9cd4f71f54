"""The entry point of every asv command: it creates the command's state and passes it to the patches."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import MISSING, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from asv import util
from asv.console import log

from kernelwatch.asv_plugin.compile_caches import CompileCaches
from kernelwatch.asv_plugin.discovery import discover
from kernelwatch.asv_plugin.environments import environment_patches, locking_environments
from kernelwatch.asv_plugin.gate_commands import continuous, find
from kernelwatch.asv_plugin.machine import load_machine, save_machine
from kernelwatch.asv_plugin.patches import Patch, patched
from kernelwatch.asv_plugin.profiling import profile
from kernelwatch.asv_plugin.run_command import run_commits
from kernelwatch.asv_plugin.services import Asv
from kernelwatch.builds.asv_services import CommandError
from kernelwatch.builds.configurations import Configuration
from kernelwatch.builds.workspace import Workspace
from kernelwatch.config.project import NO_BENCHMARKS, ProjectSource, find_config
from kernelwatch.config.settings import read_settings
from kernelwatch.formatting.terminal import printable
from kernelwatch.gate.report.markdown import save_latest
from kernelwatch.gate.report.summary import Report
from kernelwatch.history.run import SelectedClasses
from kernelwatch.model.errors import BadInputError, ExitCode, plainly
from kernelwatch.system.descendants import watch_over_descendants
from kernelwatch.system.files import replacing
from kernelwatch.system.interrupts import interruptible

_ON_THE_GATE = {"continuous": continuous, "find": find}
_IN_AN_ENVIRONMENT = ("run", "continuous", "find", "setup", "check", "profile")
_LOCKING = {
    "setup": Patch.LIST_ENVIRONMENTS,
    "check": Patch.LIST_ENVIRONMENTS,
    "profile": Patch.LIST_ENVIRONMENTS_TO_PROFILE,
}


def start_command(
    name: str, original: Callable[..., Any], conf: Any, args: argparse.Namespace, **kwargs: Any
) -> Any:
    if cores := (getattr(args, "attribute", None) or {}).get("cpu_affinity"):
        psutil.Process().cpu_affinity(cores)  # workers inherit it, and count their threads by it
    try:
        config = configuration_of(conf, args.config and Path(args.config))
        if name == "continuous":
            config = config.with_settings_of_base(args.base or f"{args.branch}^", args.branch)
        config = with_suites_of(ProjectSource((config.file or find_config(Path.cwd())).absolute()), config)
        if is_stock := read_settings(config.section).stock:
            conf.results_dir, conf.html_dir = (
                f"{Path(conf.results_dir)}-stock",
                f"{Path(conf.html_dir)}-stock",
            )
            config = replace(config, results_dir=conf.results_dir, html_dir=conf.html_dir)
        with interruptible(), open_workspace(conf, config) as workspace, ExitStack() as stack:
            if name in _IN_AN_ENVIRONMENT:
                args.env_spec = workspace.environment_specs(args.env_spec or ())
            if name in _ON_THE_GATE and not is_stock:
                return _ON_THE_GATE[name](workspace, conf, args)
            classes = SelectedClasses(workspace, stack)
            patches = {
                Patch.DISCOVER: partial(discover, classes, name == "profile"),
                Patch.RUN: partial(run_commits, classes),
                Patch.PROFILE: partial(profile, classes),
                Patch.PUBLISH: partial(_publish, workspace),
            }
            stack.enter_context(patched(patches))
            if name in _LOCKING:
                stack.enter_context(locking_environments(_LOCKING[name]))
            result = original(conf, args, **kwargs)
        return 0 if name == "setup" else result  # asv would exit with its list of environments, so with 1
    except (BadInputError, OSError) as error:
        if name == "continuous":  # an earlier report must not pass for this run's
            with suppress(OSError):
                save_latest(Report.refusal(args.base or "", args.branch, plainly(error)))
        log.error(printable(plainly(error)))
        return int(ExitCode.BAD_INPUT)
    except KeyboardInterrupt:
        raise util.UserError("Interrupted.") from None


def configuration_of(conf: Any, file: Path | None) -> Configuration:
    keys = (each.name for each in fields(Configuration) if each.default is MISSING and each.name != "section")
    return Configuration(
        **{key: getattr(conf, key) for key in keys}, section=getattr(conf, "kernelwatch", {}), file=file
    )


def with_suites_of(source: ProjectSource, config: Configuration) -> Configuration:
    """With the tests and scripts that the flags name, and a benchmark folder even if there are only those."""
    section = source.with_its_suites(config.section)
    existing = read_settings(section).existing_suites
    if existing and source.suite_dir(existing) == NO_BENCHMARKS:
        config = replace(config, benchmark_dir=str(NO_BENCHMARKS))
    return replace(config, section=section, flags=source.flags)


@contextmanager
def open_workspace(conf: Any, config: Configuration) -> Iterator[Workspace]:
    """Yields the workspace, with the patches applied that all commands need, kernelwatch's included."""
    watch_over_descendants()
    workspace = Workspace(config, Asv(conf))
    conf.default_benchmark_timeout, conf.benchmark_dir = (
        config.default_benchmark_timeout,
        config.benchmark_dir,
    )
    if toolchain := workspace.settings.chosen_toolchain:
        # A build variable in the matrix gives the toolchain a folder, and series, of its own.
        conf.matrix, conf.include, conf.exclude = (
            {"env": {"TOOLCHAIN": [workspace.settings.toolchain]}},
            [],
            [],
        )
        conf.pythons = [toolchain.python] if toolchain.python else conf.pythons
    with ExitStack() as stack:
        patches = {
            Patch.WRITE_JSON: _write_json_whole,
            Patch.CHECK_OUTPUT: CompileCaches(workspace.settings, stack).check_output,
            Patch.LOAD_MACHINE: partial(load_machine, workspace),
            Patch.SAVE_MACHINE: partial(save_machine, workspace),
            **environment_patches(workspace),
        }
        stack.enter_context(patched(patches))
        try:
            yield workspace
        except CommandError as error:
            log.error("\n".join(map(printable, (error.output or "").splitlines())))
            raise BadInputError(str(error)) from None


def _write_json_whole(original: Any, path: str, *args: Any, **kwargs: Any) -> None:
    with replacing(Path(path)) as draft:
        original(str(draft), *args, **kwargs)


def _publish(workspace: Workspace, *arguments: Any, **options: Any) -> None:
    from kernelwatch.asv_plugin.publish import publish  # slow to import

    try:
        publish(workspace, *arguments, **options)
    except BadInputError as error:
        raise util.UserError(printable(str(error))) from None
