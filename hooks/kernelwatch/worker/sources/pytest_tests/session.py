"""One pytest session, which collects first and runs a test later, perhaps in a fork."""

import os
import re
import sys
from contextlib import ExitStack
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import _prepareconfig  # `pytest.main` cannot stop between collecting and running

from kernelwatch.model.errors import Skip
from kernelwatch.model.existing_suites import SuiteEntry
from kernelwatch.worker.sources.pytest_tests import other_plugins
from kernelwatch.worker.sources.pytest_tests.fixture import Fixture
from kernelwatch.worker.sources.pytest_tests.other_plugins import FIXTURES, OtherPlugins
from kernelwatch.worker.sources.timed_calls.call import BenchmarkError, PrescribedRounds, Stop, TimedCall
from kernelwatch.worker.sources.timed_calls.source import OurTimer, TimedCallSource


class _DefaultFixtures:
    """For an environment with neither plugin. `Session` then puts its own in their place, as for any."""

    @pytest.fixture
    def benchmark(self) -> None: ...

    @pytest.fixture
    def codspeed_benchmark(self) -> None: ...

    @pytest.fixture
    def benchmark_weave(self, benchmark: Fixture) -> Any:
        return benchmark.weave


class Session:
    """It is a plugin of the session too."""

    def __init__(self, source: TimedCallSource, entry: SuiteEntry, only: str | None = None) -> None:
        """Collects the entry's tests, or those of the file `only`. Raises what keeps pytest from starting."""
        self._source, self._only = source, only and source.root / only
        self.errors: dict[str, BaseException | str] = {}  # by file
        self.skips: list[str] = []  # the reasons of modules that skip themselves
        self.deselected = 0
        arguments = [str(source.root / entry.path) + entry.selector, *entry.arguments, "--capture=no"]
        plugins = [self, _DefaultFixtures(), OtherPlugins(source.finder)]
        sys.argv = ["pytest", *arguments]
        config = _prepareconfig(arguments, plugins)
        other_plugins.configure(config, source.scratch)
        session = pytest.Session.from_config(config)
        config.hook.pytest_sessionstart(session=session)
        try:
            config.hook.pytest_collection(session=session)
        except pytest.UsageError:  # a node id in a file that has an error
            if not self.errors and not self.skips:
                raise
        self.items: dict[str, Any] = {}
        for item in filter(is_a_benchmark, session.items):
            names = chain([name := self._name_of(item)], (f"{name}#{number}" for number in count(2)))
            self.items[next(each for each in names if each not in self.items)] = item

    def _name_of(self, item: Any) -> str:
        """Its node id as pytest prints it in the root, without the addresses and folders of this process."""
        name, build = item.nodeid.partition("::")[2], os.environ.get("ASV_ENV_DIR", os.devnull)
        folders = "|".join(map(re.escape, [str(self._source.root), f"{build}/project", build]))
        return f"{self.file_of(item)}::{re.sub(f'({folders})/?| at 0x[0-9a-f]+', '', name)}"

    def file_of(self, node: Any) -> str:
        return os.path.relpath(node.path, self._source.root)

    def run(self, name: str, timer: OurTimer) -> None:
        if not (item := self.items.get(name)):
            raise Skip(self.skips[0] if self.skips else "not in the suite")
        self._item, self._timer = item, timer
        self._outcomes: list[tuple[Any, BaseException | None]] = []
        if not has_the_fixture(item):  # as under pytest-codspeed, the mark alone times the whole test
            whole, once = partial(type(item).runtest, item), PrescribedRounds(0, 1, 1)
            item.runtest = lambda: timer(TimedCall(whole, rounds=once, nearby=list(item.funcargs.values())))
        with ExitStack() as self._cleanups:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        for report, error in self._outcomes:
            if isinstance(error, Stop):
                return
            if report.failed:
                print(f"\n{report.longreprtext}", file=sys.stderr)
                raise self._source.failure_of(error) if error else BenchmarkError(report.longreprtext)
            if hasattr(report, "wasxfail") and report.skipped:
                raise Skip(f"it fails as expected: {report.wasxfail or 'xfail'}")
            if report.skipped:
                raise Skip(_reason_of(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_elsewhere = self._only and not self._only.is_relative_to(collection_path)
        return True if is_elsewhere and collection_path.name != "__init__.py" else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_plugin_registered(self, manager: Any) -> None:
        other_plugins.allow_their_hooks(manager)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        report = (yield).get_result()
        if report.failed:
            print(f"\n{report.longreprtext}", file=sys.stderr)
            failure = getattr(getattr(report, "call", None), "excinfo", None)
            error = failure and (failure.value.__cause__ or failure.value)
            self.errors[self.file_of(collector)] = error or report.longreprtext
        elif report.skipped:
            self.skips.append(_reason_of(report))

    def pytest_deselected(self, items: list[Any]) -> None:
        self.deselected += sum(map(is_a_benchmark, items))

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        """Replaces the fixture, whoever has defined it, but not a project's own that wraps it."""
        if fixturedef.argname in FIXTURES and set(FIXTURES).isdisjoint(fixturedef.argnames):
            original = getattr(sys.modules.get("pytest_benchmark.fixture"), "BenchmarkFixture", None)
            fixturedef.func = lambda *_, **__: Fixture(self._item, self._timer, original, self._cleanups)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Any:
        self._outcomes.append(((yield).get_result(), call.excinfo and call.excinfo.value))


def has_the_fixture(item: Any) -> bool:
    """A parameter may have its name, and a test may ask for it as it runs."""
    code = getattr(getattr(item, "function", None), "__code__", None)
    if code and "getfixturevalue" in code.co_names and any(name in code.co_consts for name in FIXTURES):
        return True
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    return any(name in getattr(item, "fixturenames", ()) and name not in parameters for name in FIXTURES)


def is_a_benchmark(item: Any) -> bool:
    return has_the_fixture(item) or any(map(item.get_closest_marker, FIXTURES))


def _reason_of(skip: Any) -> str:
    return str(skip.longrepr[2]).removeprefix("Skipped: ")
