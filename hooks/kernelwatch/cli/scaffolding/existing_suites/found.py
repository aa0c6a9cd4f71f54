"""What `init` writes and says about the suites that it finds."""

from collections.abc import Iterator
from pathlib import Path

from kernelwatch.cli.scaffolding.existing_suites.pytest_suites import pytest_paths
from kernelwatch.cli.scaffolding.existing_suites.timer_scripts import timer_scripts
from kernelwatch.cli.scaffolding.existing_suites.tracked import TrackedFiles

_NEEDED_BY = {"pytest": "pytest", "scripts": "torch"}
_MOST_SHOWN = 5


class FoundSuites:
    def __init__(self, root: Path, package_folder: Path) -> None:
        files = TrackedFiles(root, package_folder)
        self._tests, self._scripts = pytest_paths(files), timer_scripts(files)
        found = {"pytest": self._tests, "scripts": self._scripts.runnable}
        self.settings = {key: paths for key, paths in found.items() if paths}
        self.requirements = [_NEEDED_BY[key] for key in self.settings]

    def lines(self) -> Iterator[str]:
        for heading, paths in (
            ("found    benchmarks for pytest in", self._tests),
            ("found    scripts that call a timer:", self._scripts.runnable),
            ("left out scripts that need arguments:", self._scripts.needing_arguments),
        ):
            if paths:
                more = f" and {len(paths) - _MOST_SHOWN} more" if len(paths) > _MOST_SHOWN else ""
                yield f"{heading} {', '.join(paths[:_MOST_SHOWN])}{more}"
