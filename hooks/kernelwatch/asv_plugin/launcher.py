"""Starting asv for those of kernelwatch's own commands that need its environments or its repository."""

from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from asv import util
from asv.config import Config
from asv.console import log
from asv.plugin_manager import plugin_manager

from kernelwatch.asv_plugin import setup
from kernelwatch.asv_plugin.commands import configuration_of, open_workspace, with_suites_of
from kernelwatch.builds.pair import environments_for
from kernelwatch.builds.workspace import Workspace
from kernelwatch.config.project import ProjectSource
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.model.errors import BadInputError

if TYPE_CHECKING:
    from kernelwatch.history.regressions.branch import BranchHistory


@contextmanager
def asv_project(
    source: Path | ProjectSource, change: tuple[str, str | None] | None = None
) -> Iterator[Workspace]:
    """Opens the project from its folder, as asv does. With `change` (base, head), base's settings apply."""
    source = ProjectSource(source) if isinstance(source, Path) else source
    with chdir(source.file.parent):
        try:
            conf = (
                Config.load(str(source.file))
                if source.defaults is None
                else Config.from_json(source.defaults)
            )
            for plugin in conf.plugins:
                plugin_manager.import_plugin(plugin)
            setup()
            log.enable()
            config = configuration_of(conf, source.file)
            config = config.with_settings_of_base(*change) if change else config
            with open_workspace(conf, with_suites_of(source, config)) as workspace:
                yield workspace
        except util.UserError as error:
            raise BadInputError(str(error)) from None
        finally:
            log.flush()


def stored_branches(file: Path) -> list["BranchHistory"]:
    from kernelwatch.asv_plugin.step_detector import StepDetector
    from kernelwatch.history.branches import branches_of, read_results

    with asv_project(file) as workspace:
        workspace.repository.pull()
        return branches_of(workspace, read_results(workspace).history, StepDetector())


def managed_interpreter(source: Path | ProjectSource, specs: Sequence[str]) -> Interpreter:
    """The interpreter of one of asv's environments, such as a toolchain's, which is set up if need be."""
    with asv_project(source) as workspace:
        environment = environments_for(workspace, specs)[0]
        environment.require_recent_python()
        environment.prepare()
        return environment.interpreter()
