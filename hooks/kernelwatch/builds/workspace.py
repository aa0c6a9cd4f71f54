"""The project that one command builds and measures."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from kernelwatch.builds.asv_services import AsvServices, Repository
from kernelwatch.builds.configurations import Configuration
from kernelwatch.config.default_python import with_default_python
from kernelwatch.config.project import Project
from kernelwatch.config.settings import Settings, read_settings
from kernelwatch.measuring.hardware.survey import Hardware, measuring_options, survey
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.worker_options import Options
from kernelwatch.suites.folder import PACKAGE, suite_files
from kernelwatch.suites.reading import read_suite
from kernelwatch.system.cache_folders import of_installers
from kernelwatch.system.files import require_writable


class Workspace:
    """A command makes one, and passes it to whatever builds a commit."""

    def __init__(self, config: Configuration, asv: AsvServices) -> None:
        self.config, self.asv, self.log = config, asv, asv.log
        self.settings = _with_a_writable_cache(read_settings(config.section), config)
        for name, folder in of_installers(self.settings.cache_dir).items():
            os.environ.setdefault(name, folder)
        suite_dir = Path(config.benchmark_dir).resolve()
        self.project = Project(suite_dir, self.settings, config.default_benchmark_timeout)

    @property
    def repository(self) -> Repository:
        return self.asv.repository

    @cached_property
    def hardware(self) -> Hardware:
        return survey(self.settings)

    @cached_property
    def options(self) -> Options:
        return measuring_options(self.hardware, self.settings)

    def environment_specs(self, typed: Sequence[str]) -> list[str]:
        """The values of `-E`, or the setting `python`. A command runs in the folder of asv.conf.json."""
        return with_default_python(typed, self.settings, Path.cwd())

    def suite_warnings(self) -> list[str]:
        """The YAML suites' warnings. Reading them here refuses a faulty one before anything is built."""
        paths = suite_files(self.project.suite_dir / PACKAGE).values()
        return [each for path in paths for each in read_suite(path, self.project.suite_dir.parent).warnings]


def _with_a_writable_cache(settings: Settings, config: Configuration) -> Settings:
    """Moves the default cache into asv's env_dir if the home folder is read-only, as in a container."""
    try:
        require_writable(settings.cache_dir / "any")
    except OSError as error:
        if "cache_dir" in settings.model_fields_set:
            raise BadInputError(f"cannot write to the cache_dir {settings.cache_dir}") from error
        return settings.model_copy(update={"cache_dir": Path(config.env_dir, "cache").resolve()})
    return settings
