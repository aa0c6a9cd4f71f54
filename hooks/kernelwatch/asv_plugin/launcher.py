"""asv's configuration and a session, for the kernelwatch commands that build commits."""

from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asv import util
from asv.config import Config
from asv.console import log
from asv.plugin_manager import plugin_manager
from asv.repo import get_repo

from kernelwatch.asv_plugin import commits, environments, session, setup
from kernelwatch.asv_plugin.workbench import InstalledCommits, installed_pair
from kernelwatch.builds.configurations import judge_by_base
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.descendants import watch_over_descendants

if TYPE_CHECKING:
    from kernelwatch.history.regressions.branch import BranchHistory


@contextmanager
def asv_project(config: Path, change: tuple[str, str | None] | None = None) -> Iterator[Any]:
    """Works from the configuration's folder, as asv does. Given a base and a head, base's settings judge."""
    with chdir(config.parent):
        try:
            conf = Config.load(str(config))
            for plugin in conf.plugins:
                plugin_manager.import_plugin(plugin)
            setup()
            watch_over_descendants()
            log.enable()
            if change:
                judge_by_base(conf, config, *change)
            with session.session_for(conf):
                yield conf
        except util.UserError as error:
            raise BadInputError(str(error)) from None
        finally:
            log.flush()


@contextmanager
def commit_beside_itself(conf: Any, name: str | None, env_spec: Sequence[str]) -> Iterator[InstalledCommits]:
    """Without a name, the working tree."""
    repo = get_repo(conf)
    repo.pull()
    commit = commits.resolve(repo, name) if name else commits.commit_of_working_tree(conf, repo)
    with installed_pair(conf, repo, environments.environments_for(conf, env_spec)[0], commit, commit) as pair:
        yield pair


def stored_branches(config: Path) -> list["BranchHistory"]:
    from kernelwatch.asv_plugin.branches import branches_of, read_inputs
    from kernelwatch.asv_plugin.steps import StepDetector

    with asv_project(config) as conf:
        repo = get_repo(conf)
        repo.pull()
        return branches_of(conf, repo, read_inputs(conf, repo).history, StepDetector())


def managed_interpreter(config: Path, env_spec: Sequence[str]) -> Interpreter:
    """One of asv's environments, such as a toolchain's, set up if need be."""
    with asv_project(config) as conf:
        environment, project = environments.environments_for(conf, env_spec)[0], session.current().project
        environments.require_recent_python(environment)
        environments.provision(environment, project)
        return environments.interpreter_of(environment, project.settings)
