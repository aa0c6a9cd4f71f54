"""Every name of asv's that the plugin patches, with the reason. No other module patches one.

asv calls a plugin's `setup()` and has no other hook. These are its internals, which is why its version is
pinned. The measured process has patches of its own, for asv_runner, in `worker/sources/plain`.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from enum import Enum
from functools import partial, wraps
from pkgutil import resolve_name
from typing import Any

from asv import util


class Patch(Enum):
    """Each value is a module, and a name within it."""

    # Never undone. Each command starts here, and gets its state and the patches below while it runs.
    # `continuous` and `find` are replaced whole, by the gate.
    COMMAND = "asv.commands:Command.run_from_conf_args"

    # An interrupt must not leave half a file. asv's results are also caught here, on their way to the disk.
    WRITE_JSON = "asv.util:write_json"
    # The processes that build a commit or run a suite get the compile caches that workers have.
    CHECK_OUTPUT = "asv.util:check_output"

    # The machine is named after its hardware, without questions and without a file in the home folder.
    LOAD_MACHINE = "asv.machine:Machine.load"
    # machine.json gains the GPU. The range NEW also learns here which machine's results count.
    SAVE_MACHINE = "asv.machine:Machine.save"

    # An environment holds one commit, so a command locks it. A user's own is wrapped to install commits.
    LIST_ENVIRONMENTS = "asv.environment:get_environments"
    # The same lock for `asv profile`, which has imported the function by name.
    LIST_ENVIRONMENTS_TO_PROFILE = "asv.commands.asv_profiling:get_environments"
    # A faulty pyproject.toml gets a message in place of a traceback.
    OPEN_ENVIRONMENT = "asv.environment:Environment.__init__"
    # pip would compile a new environment's bytecode on one core.
    FILL_VIRTUALENV = "asv.plugins.virtualenv:Virtualenv._install_requirements"
    # The default install_command would bring the newest of each dependency, whatever the matrix pins.
    INSTALL_PROJECT = "asv.environment:Environment._install_project"
    # No bytecode may be written to a user's own environment.
    OPEN_EXISTING = "asv.environment:ExistingEnvironment.__init__"
    # A suite must be able to import the harness there.
    RUN_IN_EXISTING = "asv.environment:ExistingEnvironment.run"
    # A new environment gets the harness and the settings' requirements.
    SET_UP = "asv.commands.setup:Setup.perform_setup"
    # `--parallel` and `asv publish` would hang if a signal ended one of their processes.
    POOL = "asv.util:get_multiprocessing_pool"
    # Presets, shards and the names of cases select from what asv discovers.
    DISCOVER = "asv.benchmarks:Benchmarks.discover"

    # `--quick` must store nothing, and a run that measured nothing must not exit with 0.
    RUN = "asv.commands.run:Run.run"
    # Timing classes are measured by the harness, and paired with their anchors.
    RUN_BENCHMARKS = "asv.commands.run:run_benchmarks"
    # asv would overwrite the result file, and with it what another run or shard has added.
    RESULTS = "asv.commands.run:Results"
    # `--skip-existing` must not skip the cases that an interrupt left unfinished.
    STORED_RESULTS = "asv.commands.run:iter_results_for_machine_and_hash"
    # The range NEW must include the commits that an interrupt left unfinished.
    NEW_COMMITS = "asv.repo:Repo.get_new_branch_commits"

    # A plain benchmark's process starts with the patches for asv_runner.
    RUN_SCRIPT = "asv.runner:BENCHMARK_RUN_SCRIPT"
    # An interrupt would drop the finished cases of the plain benchmark that is running.
    RUN_PLAIN_BENCHMARK = "asv.runner:run_benchmark"
    # A plain case is found by its values, and measured again if the machine was busy.
    RUN_PLAIN_CASE = "asv.runner:_run_benchmark_single_param"

    # The profile of a timing class leaves out its setup and its checks.
    PROFILE = "asv.commands.asv_profiling:run_benchmarks"
    # The site is made from checked results, gains the dashboard, and replaces the old one atomically.
    PUBLISH = "asv.commands.publish:Publish.run"
    # The dashboard uses the steps that asv has just detected, since that is most of the work.
    DETECT_STEPS = "asv.graph:GraphSet.detect_steps"

    @property
    def target(self) -> tuple[Any, str]:
        """The module or class, and its attribute."""
        module, _, path = self.value.partition(":")
        owner, _, name = path.rpartition(".")
        return resolve_name(f"{module}:{owner}"), name


# A function is called in the original's place, with the original as its first argument.
Patches = Mapping[Patch, Callable[..., Any] | str]


def patch_commands(wrapper: Callable[..., Any]) -> None:
    """Wraps the method in each command class. `wrapper` gets the command's name, then the original."""
    base, name = Patch.COMMAND.target
    for command in util.iter_subclasses(base):
        _replace(command, name, partial(wrapper, command.__name__.lower()))


@contextmanager
def patched(patches: Patches) -> Iterator[None]:
    """Applies patches within the block. If nested, the inner patch gets the outer one as its original."""
    with ExitStack() as undo:
        for patch, replacement in patches.items():
            owner, name = patch.target
            undo.callback(setattr, owner, name, vars(owner)[name])
            _replace(owner, name, replacement)
        yield


def _replace(owner: Any, name: str, replacement: Callable[..., Any] | str) -> None:
    if isinstance(replacement, str):
        setattr(owner, name, replacement)
        return
    original = getattr(owner, name)

    @wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, staticmethod(call) if inspect.ismethod(original) else call)
