"""The benchmarks that a project wrote for another harness: pytest's, and scripts around a timer."""

import json
import os
import re
import shlex
from dataclasses import asdict, dataclass
from typing import NamedTuple

_VARIABLE = "KERNELWATCH_EXISTING_SUITES"
# The path ends with a script's or a test's name, or else before the first option. It may hold spaces.
_ENTRY = re.compile(r"(.*?\.py(?=::|\s)|.*?(?=\s+-)|.*)(::\S*)?\s*(.*)", re.DOTALL)


class SuiteEntry(NamedTuple):
    """One value of `--pytest` or `--script`, such as `tests/test_a.py::test_sum --device cpu`."""

    path: str  # from the repository's root
    selector: str = ""  # the rest of a node id
    arguments: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "SuiteEntry":
        """Raises ValueError if a quotation is not closed."""
        match = _ENTRY.fullmatch(text.strip())
        assert match
        return cls(os.path.normpath(match[1]), match[2] or "", tuple(shlex.split(match[3])))

    def __str__(self) -> str:
        return " ".join([self.path + self.selector, *map(shlex.quote, self.arguments)])


class Locator(NamedTuple):
    """What a worker needs to get to a case's timed call again."""

    entry: SuiteEntry
    file: str  # of the test or the script, from the repository's root
    title: str = ""  # a test's node id, or a timer call's name before it is made distinct
    point: str = ""  # of a `perf_report`
    occurrence: int = 0  # among a script's timer calls with this title
    needs_earlier_calls: bool = False  # whether the script fails unless each timed function runs once
    inline_code: str = ""  # a digest of the timed code that lies in the suite itself


@dataclass(frozen=True)
class ExistingSuites:
    pytest: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    # A copy of the repository in which they run, and the files and folders there that belong to them.
    root: str = ""
    places: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.pytest or self.scripts)

    @property
    def entries(self) -> list[SuiteEntry]:
        return list(map(SuiteEntry.parse, (*self.pytest, *self.scripts)))

    def as_environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))} if self else {}

    @classmethod
    def from_environment(cls) -> "ExistingSuites":
        return cls(**json.loads(os.environ.get(_VARIABLE, "{}")))
