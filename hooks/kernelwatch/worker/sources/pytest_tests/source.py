"""Each test that uses the `benchmark` fixture is a case. The project's own pytest collects and runs it."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import PurePath
from typing import TYPE_CHECKING

from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.errors import one_line
from kernelwatch.model.existing_suites import ExistingSuites, Locator, SuiteEntry
from kernelwatch.model.probes import STRIDES, VALUES
from kernelwatch.model.sources import PYTEST_TESTS
from kernelwatch.worker.sources.timed_calls.source import OurTimer, TimedCallSource, catalogue_of

if TYPE_CHECKING:
    from kernelwatch.worker.sources.pytest_tests.session import Session


class PytestTests(TimedCallSource):
    _session: "Session | None" = None

    def list_entry(self, entry: SuiteEntry) -> Catalogue:
        if not find_spec("pytest"):
            advice = "install it there, or name your environment with -E existing:PYTHON"
            return Catalogue(
                unlisted={str(entry): f"{entry} needs pytest, which {sys.executable} lacks; {advice}"}
            )
        from kernelwatch.worker.sources.pytest_tests.session import Session
        from kernelwatch.worker.sources.pytest_tests.timed_code import code_of

        try:
            session = Session(self, entry)
        except (Exception, SystemExit) as error:
            return Catalogue(unlisted={str(entry): f"pytest cannot collect {entry}: {_text_of(error)}"})
        catalogue = catalogue_of(
            (_case_of(Locator(entry, session.file_of(item), title=name)), *code_of(item, self.suite_prefixes))
            for name, item in session.items.items()
        )
        for path, cause in session.errors.items():
            key = path if (self.root / path).is_file() else str(entry)
            catalogue.unlisted[key] = f"pytest cannot collect {path}: {_text_of(cause)}"
        if not catalogue.cases and not catalogue.unlisted:
            catalogue.unlisted[str(entry)] = f"{entry} has no benchmark: {_why_none(session)}"
        return catalogue

    def load(self, locator: Locator) -> "Session":
        from kernelwatch.worker.sources.pytest_tests.session import Session

        self._session = self._session or Session(self, locator.entry, locator.file)
        for cause in self._session.errors.values():
            raise cause if isinstance(cause, Exception) else RuntimeError(_text_of(cause))
        return self._session

    def run(self, case: Case, timer: OurTimer) -> None:
        assert case.locator
        self.load(case.locator).run(case.locator.title, timer)


def _case_of(locator: Locator) -> Case:
    """Its name has the path's options too, if the same test may run with others."""
    name, options = locator.title, locator.entry.arguments
    entries = map(SuiteEntry.parse, ExistingSuites.from_environment().pytest)
    if options and any(
        each.arguments != options and PurePath(locator.file).is_relative_to(each.path) for each in entries
    ):
        name += f" {shlex.join(options)}"
    return Case(name, 0, source=PYTEST_TESTS, probes=frozenset([STRIDES, VALUES]), locator=locator)


def _text_of(cause: BaseException | str) -> str:
    if type(cause).__name__ == "ConftestImportFailure":
        cause = cause.__cause__ or cause  # type: ignore[union-attr]
    if isinstance(cause, str) or type(cause).__name__ in ("UsageError", "CollectError"):
        lines = [line for line in str(cause).strip().splitlines() if not line.startswith(("usage:", " "))]
        return lines[-1].rpartition("error: ")[2] if lines else str(cause)
    return one_line(cause)


def _why_none(session: "Session") -> str:
    if session.deselected:
        return f"pytest's options deselect all {session.deselected}; override them after the path"
    skips = f", and a module is skipped: {session.skips[0]}" if session.skips else ""
    return f"no test that pytest collects there uses the `benchmark` fixture or mark{skips}"


SOURCE = PytestTests
