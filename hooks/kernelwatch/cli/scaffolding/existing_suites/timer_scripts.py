"""The scripts that reach one of Triton's or PyTorch's timers, themselves or through the project's helpers."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from kernelwatch.cli.scaffolding.existing_suites.tracked import (
    ABOUT_BENCHMARKS,
    TrackedFiles,
    dotted_name,
    statements_of,
)

# The end of a name is enough, since a package may offer `triton` from a module of its own.
_TIMERS = re.compile(
    r"(^|\.)(triton\.testing\.(do_bench|do_bench_cudagraph|perf_report)|torch\.utils\.benchmark(\.[a-z.]+)?\.Timer)(\.|$)"
)
_TIMER_WORDS = frozenset({"do_bench", "perf_report", "Timer"})
_TEST_FILE = re.compile(r"test_.*|.*_test|tests?|conftest|setup|__init__")
_FOR_SCRIPTS = re.compile(r"examples?|scripts?|tutorials?|tools")
# A library also times kernels to tune them, which does not make its callers benchmarks.
_FOR_TIMING = re.compile(r"bench|tim(e|ing)|perf|profil|testing", re.IGNORECASE)

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class FoundScripts(NamedTuple):
    runnable: list[str]
    needing_arguments: list[str]


def timer_scripts(files: TrackedFiles) -> FoundScripts:
    helpers: dict[PurePosixPath, set[str]] = {}  # the names in each module that lead to a timer
    modules: dict[PurePosixPath, _Module] = {}
    by_name = defaultdict(list)
    for path in files.modules:
        by_name[_dotted_path(path).rpartition(".")[2]].append(path)
    words = set(_TIMER_WORDS)
    while words:  # each round follows the imports one step further
        mentions = re.compile("|".join(map(re.escape, words)).encode())
        words = set()
        for path in (each for each in files.modules if mentions.search(files.content(each))):
            modules[path] = _Module(path, files.tree(path), helpers, by_name)
            offered = modules[path].timing_names
            if _is_in_library(files, path):
                offered = {name for name in offered if _FOR_TIMING.search(f"{path.stem} {name}")}
            words |= offered - helpers.get(path, set())
            helpers[path] = offered | helpers.get(path, set())
    found = FoundScripts([], [])
    for path, module in sorted(modules.items()):
        is_script = not _TEST_FILE.fullmatch(path.stem) and not _is_in_library(files, path)
        if is_script and module.times_when_run():
            (found.needing_arguments if module.needs_arguments() else found.runnable).append(str(path))
    return found


def _is_in_library(files: TrackedFiles, path: PurePosixPath) -> bool:
    folders = path.parent.parts
    if any(ABOUT_BENCHMARKS.search(each) or _FOR_SCRIPTS.fullmatch(each) for each in folders[1:] or folders):
        return False
    if folders and (ABOUT_BENCHMARKS.search(folders[0]) or re.fullmatch("tests?|examples?", folders[0])):
        return False
    return "src" in folders or any(each / "__init__.py" in files.every for each in path.parents[:-1])


def _dotted_path(path: PurePosixPath) -> str:
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


class _Module:
    def __init__(
        self,
        path: PurePosixPath,
        tree: ast.Module,
        helpers: dict[PurePosixPath, set[str]],
        by_name: dict[str, list[PurePosixPath]],
    ) -> None:
        self._path, self._tree, self._helpers, self._by_name = path, tree, helpers, by_name
        self._imports: dict[str, set[str]] = defaultdict(set)  # what each name stands for, or `*`
        for name, meaning in self._imported():
            self._imports[name].add(meaning)
        self.timing_names: set[str] = set()
        self.timing_names |= set(filter(self._is_timer, list(self._imports)))
        bound = [(name, _names_in(each)) for each in statements_of(tree) for name in _bound_by(each)]
        while more := {name for name, used in bound if any(map(self._is_timer, used))} - self.timing_names:
            self.timing_names |= more

    def times_when_run(self) -> bool:
        for statement in statements_of(self._tree):
            # An assignment may only wrap a timer, as with `functools.partial`. Then nothing has run yet.
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                used = {dotted_name(each) for each in ast.walk(statement) if isinstance(each, ast.Call)}
            else:
                used = _names_in(statement) if isinstance(statement, ast.Expr | ast.Raise) else set()
            if any(map(self._is_timer, used)):
                return True
        return False

    def needs_arguments(self) -> bool:
        """Whether argparse would refuse an empty command line."""
        for call in ast.walk(self._tree):
            if isinstance(call, ast.Call) and dotted_name(call.func).endswith(".add_argument") and call.args:
                name = getattr(call.args[0], "value", None)
                options = {each.arg: getattr(each.value, "value", None) for each in call.keywords}
                is_positional = isinstance(name, str) and not name.startswith("-")
                if options.get("required") is True or (is_positional and options.get("nargs", 1) in (1, "+")):
                    return True
        return False

    def _imported(self) -> Iterator[tuple[str, str]]:
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Import):
                for each in node.names:
                    top = each.name.partition(".")[0]
                    yield (each.asname, each.name) if each.asname else (top, top)
            elif isinstance(node, ast.ImportFrom):
                package = self._path.parts[: -node.level] if node.level else ()
                module = ".".join(filter(None, [*package, node.module]))
                for each in node.names:
                    yield each.asname or each.name, f"{module}.{each.name}".removesuffix(".*").lstrip(".")

    def _is_timer(self, name: str) -> bool:
        first, dot, rest = name.partition(".")
        meanings = [each + dot + rest for each in self._imports.get(first, ())]
        meanings += [f"{each}.{name}" for each in self._imports.get("*", ())]
        return first in self.timing_names or any(
            _TIMERS.search(each) or self._is_helper(each) for each in meanings
        )

    def _is_helper(self, meaning: str) -> bool:
        """A script may extend `sys.path`, so the module is taken to be the nearest one of that name."""
        module, _, name = meaning.rpartition(".")
        candidates = self._by_name.get(module.rpartition(".")[2], [])
        fitting = [each for each in candidates if f".{_dotted_path(each)}".endswith(f".{module}")]
        if not fitting:
            return False
        nearest = max(
            fitting, key=lambda each: (len({*each.parents} & {*self._path.parents}), -len(each.parts))
        )
        return name in self._helpers.get(nearest, ())


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _Definition):
        return [statement.name]
    return [each.id for each in getattr(statement, "targets", []) if isinstance(each, ast.Name)]


def _names_in(node: ast.AST) -> set[str]:
    reads = (each for each in ast.walk(node) if isinstance(getattr(each, "ctx", None), ast.Load))
    return set(map(dotted_name, reads))
