"""What the plugin knows during one asv command."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelwatch.asv_plugin.environments import choose_toolchain, interpreter_of
from kernelwatch.config.project import Project
from kernelwatch.config.settings import Settings, read_settings
from kernelwatch.history.storage.durations import read_durations
from kernelwatch.measuring.hardware.survey import Hardware, measuring_options, survey
from kernelwatch.measuring.selection import Selection
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.options import Options
from kernelwatch.suites.folder import PACKAGE, suite_files
from kernelwatch.suites.reading import read_suite
from kernelwatch.system.cache_folders import of_installers
from kernelwatch.system.files import require_writable


class Session:
    def __init__(self, conf: Any, resources: ExitStack) -> None:
        self.conf = conf
        self.config: Path | None = None  # its file, where a flag names it
        self.settings = _with_a_writable_cache(read_settings(getattr(conf, "kernelwatch", {})), conf)
        for name, folder in of_installers(self.settings.cache_dir).items():
            os.environ.setdefault(name, folder)
        choose_toolchain(conf, self.settings)
        suite_dir = Path(conf.benchmark_dir).resolve()
        self.project = Project(suite_dir, self.settings, conf.default_benchmark_timeout)
        self.cases: dict[Case, bool] = {}  # the chosen ones of the timing classes, and whether to time each
        self.finished: list[Path] = []  # the result files of a run that is not a shard
        self.is_profiling = False  # which takes one benchmark alone, without the series of its errors
        self._history = Path(conf.results_dir)
        self._resources = resources
        self._sides: dict[str, Side] = {}

    @cached_property
    def selection(self) -> Selection:
        """asv's commands take no new flags, so the preset and the shard come from the settings."""
        durations = read_durations(self._history) if self.settings.shard else {}
        return Selection(preset=self.settings.preset, shard=self.settings.shard, durations=durations)

    @cached_property
    def hardware(self) -> Hardware:
        return survey(self.settings)

    @cached_property
    def options(self) -> Options:
        return measuring_options(self.hardware, self.settings)

    def suite_warnings(self) -> list[str]:
        """Reading the YAML suites here refuses a faulty one before anything is built."""
        paths = suite_files(self.project.suite_dir / PACKAGE).values()
        return [each for path in paths for each in read_suite(path, self.project.suite_dir.parent).warnings]

    def side_in(self, environment: Any) -> Side:
        """It lasts for the whole command, so that commits share its references."""
        interpreter = interpreter_of(environment, self.settings)
        if environment.name not in self._sides:
            side = Side(self.project, interpreter, self.options)
            self._sides[environment.name] = self._resources.enter_context(side)
        self._sides[environment.name].interpreter = interpreter
        return self._sides[environment.name]


def _with_a_writable_cache(settings: Settings, conf: Any) -> Settings:
    """The home folder may be read-only, as in a container. asv's own folder cannot be."""
    try:
        require_writable(settings.cache_dir / "any")
    except OSError as error:
        if "cache_dir" in settings.model_fields_set:
            raise BadInputError(f"cannot write to the cache_dir {settings.cache_dir}") from error
        return settings.model_copy(update={"cache_dir": Path(conf.env_dir, "cache").resolve()})
    return settings


# asv's functions have no argument through which the session could reach their wrappers.
_sessions: list[Session] = []


def current() -> Session:
    return _sessions[-1]


@contextmanager
def session_for(conf: Any) -> Iterator[Session]:
    with ExitStack() as resources:
        _sessions.append(Session(conf, resources))
        resources.callback(_sessions.pop)
        yield current()
