"""The tests that use pytest-benchmark or pytest-codspeed, as a short list of folders and files."""

import ast
import configparser
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from kernelwatch.cli.scaffolding.existing_suites.tracked import (
    ABOUT_BENCHMARKS,
    TrackedFiles,
    dotted_name,
    statements_of,
)

_NAMES = frozenset({"benchmark", "codspeed_benchmark"})  # of the fixtures, and of the marks
_CONFIGURATIONS = {
    "pytest.ini": "pytest",
    "pyproject.toml": "",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_MOST_OTHER_TESTS = 0.25  # of the test files in a folder that stands for its benchmarks

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class _Naming(NamedTuple):
    """pytest's options of these names."""

    python_files: Sequence[str] = ("test_*.py", "*_test.py")
    python_functions: Sequence[str] = ("test",)

    def is_test_file(self, path: PurePosixPath) -> bool:
        return any(map(path.match, self.python_files))

    def is_test(self, name: str) -> bool:
        return any(name.startswith(each) or fnmatch(name, each) for each in self.python_functions)


def pytest_paths(files: TrackedFiles) -> list[str]:
    namings = _namings(files)
    collected, benchmarks = set(), set()
    for path in files.modules:
        naming = next((namings[each] for each in path.parents if each in namings), _Naming())
        if naming.is_test_file(path):
            collected.add(path)
        # pytest also takes a file of another name, if it is given that file's path.
        may_hold_tests = path in collected or ABOUT_BENCHMARKS.search(str(path))
        if may_hold_tests and path.name != "conftest.py" and _has_benchmarks(files, path, naming):
            benchmarks.add(path)
    paths = [*_shortened(benchmarks & collected, collected, PurePosixPath()), *(benchmarks - collected)]
    return sorted(map(str, paths))


def _shortened(
    benchmarks: set[PurePosixPath], tests: set[PurePosixPath], folder: PurePosixPath
) -> Iterator[PurePosixPath]:
    """Paths that cover the benchmarks, which all lie in the folder, and few of the other tests."""
    tests = {each for each in tests if folder in each.parents}
    entries = {folder / each.relative_to(folder).parts[0] for each in benchmarks}
    is_for_benchmarks = len(entries) > 1 or (entries <= benchmarks and ABOUT_BENCHMARKS.search(str(folder)))
    if folder.parts and is_for_benchmarks and len(tests - benchmarks) <= _MOST_OTHER_TESTS * len(tests):
        yield folder
        return
    yield from entries & benchmarks
    for entry in entries - benchmarks:
        yield from _shortened({each for each in benchmarks if entry in each.parents}, tests, entry)


def _has_benchmarks(files: TrackedFiles, path: PurePosixPath, naming: _Naming) -> bool:
    names = set(_NAMES)
    for conftest in (folder / "conftest.py" for folder in reversed(path.parents)):
        if conftest in files.every:
            names = _timing_fixtures(files.tree(conftest), names)
    if not any(name.encode() in files.content(path) for name in names | _NAMES):
        return False
    return _has_a_timed_test(files.tree(path), names, [], naming)


def _has_a_timed_test(
    scope: ast.Module | ast.ClassDef, fixtures: set[str], marks: list[ast.expr], naming: _Naming
) -> bool:
    fixtures, statements = _timing_fixtures(scope, fixtures), list(statements_of(scope))
    for each in statements:
        if isinstance(each, ast.Assign) and dotted_name(each.targets[0]) == "pytestmark":
            marks = [*marks, *getattr(each.value, "elts", [each.value])]
    classes = (each for each in statements if isinstance(each, ast.ClassDef))
    functions = (each for each in statements if isinstance(each, _Function) and not _fixture_name(each))
    tests = (each for each in functions if naming.is_test(each.name))
    return any(_is_timed(each, fixtures, [*marks, *each.decorator_list]) for each in tests) or any(
        _has_a_timed_test(each, fixtures, [*marks, *each.decorator_list], naming) for each in classes
    )


def _is_timed(test: _Function, fixtures: set[str], marks: Sequence[ast.expr]) -> bool:
    requested = _parameters(test)
    for mark in marks:
        name = dotted_name(mark).rpartition("mark.")[2] if "mark." in dotted_name(mark) else ""
        arguments = getattr(mark, "args", [])
        if name in _NAMES:
            return True
        if name == "usefixtures":
            requested |= _words_in(arguments)
        elif name == "parametrize":
            requested -= _words_in(arguments[:1])
    return bool(requested & fixtures)


def _timing_fixtures(scope: ast.Module | ast.ClassDef, inherited: set[str]) -> set[str]:
    """The fixtures that lead to a plugin's, as this scope sees them."""
    functions = [each for each in statements_of(scope) if isinstance(each, _Function)]
    fixtures = {name: each for each in functions if (name := _fixture_name(each))}
    # Under `if` or `except`, a fixture of the plugin's name only stands in where that is not installed.
    names = inherited - {
        name for name, each in fixtures.items() if each in scope.body and name not in _parameters(each)
    }
    while more := {name for name, each in fixtures.items() if _parameters(each) & names} - names:
        names |= more
    return names


def _fixture_name(function: _Function) -> str | None:
    for decorator in function.decorator_list:
        if dotted_name(decorator).endswith("fixture"):
            given = [each.value for each in getattr(decorator, "keywords", []) if each.arg == "name"]
            return next(iter(_words_in(given)), function.name)
    return None


def _parameters(function: _Function) -> set[str]:
    """Those without a default, which pytest takes for fixtures."""
    arguments = function.args
    positional = arguments.args[: len(arguments.args) - len(arguments.defaults)]
    named = (
        each for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default
    )
    return {each.arg for each in (*positional, *named)}


def _words_in(expressions: Sequence[ast.expr]) -> set[str]:
    texts = (node.value for each in expressions for node in ast.walk(each) if isinstance(node, ast.Constant))
    return {word for text in texts for word in re.findall(r"\w+", str(text))}


def _namings(files: TrackedFiles) -> dict[PurePosixPath, _Naming]:
    """By each folder that configures pytest."""
    namings = {}
    for name in reversed(_CONFIGURATIONS):  # pytest prefers the earlier
        for path in (each for each in files.every if each.name == name):
            # pytest itself says what is wrong with a file. One without its section does not configure it.
            with suppress(OSError, KeyError, ValueError, configparser.Error):
                options = _pytest_options(files.root / path)
                given = {key: options[key] for key in _Naming._fields if key in options}
                lists = {
                    key: shlex.split(each) if isinstance(each, str) else each for key, each in given.items()
                }
                namings[path.parent] = _Naming(**lists)
    return namings


def _pytest_options(path: Path) -> dict[str, Any]:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".toml":
        table = tomllib.loads(text)["tool"]["pytest"]
        return dict(table.get("ini_options", table))
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return dict(parser[_CONFIGURATIONS[path.name]])
