"""The tracked Python files that may benchmark one package."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kernelwatch.system.git import git

_VENDORED = re.compile(
    r"_?(third[_-]?party|3rd[_-]?party|vendor(ed)?|extern(al)?|site-packages)", re.IGNORECASE
)
_BUILDS_A_PACKAGE = re.compile(rb"^\[(project|build-system)\]", re.MULTILINE)
ABOUT_BENCHMARKS = re.compile(r"bench|(?<![a-z])perf(ormance)?(?![a-z])", re.IGNORECASE)


class TrackedFiles:
    """Paths start at the repository's root. Vendored code and other packages are left out."""

    def __init__(self, root: Path, package_folder: Path) -> None:
        self.root = root
        self.every = {PurePosixPath(name) for name in git(root, "ls-files", "-z").split("\0") if name}
        own = PurePosixPath(package_folder.relative_to(root))
        others = {each.parent for each in self.every if self._describes_a_package(each)} - {own, *own.parents}
        self.modules = sorted(
            each
            for each in self.every
            if each.suffix == ".py" and others.isdisjoint(each.parents)
            if not any(map(_VENDORED.fullmatch, each.parent.parts))
        )
        self._contents: dict[PurePosixPath, bytes] = {}
        self._trees: dict[PurePosixPath, ast.Module] = {}

    def content(self, path: PurePosixPath) -> bytes:
        """Empty if the file is gone, as in a sparse checkout."""
        if path not in self._contents:
            file = self.root / path
            self._contents[path] = file.read_bytes() if file.is_file() else b""
        return self._contents[path]

    def tree(self, path: PurePosixPath) -> ast.Module:
        """Empty if this Python cannot parse the file."""
        if path not in self._trees:
            self._trees[path] = ast.Module([], [])
            with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
                self._trees[path] = ast.parse(self.content(path))
        return self._trees[path]

    def _describes_a_package(self, path: PurePosixPath) -> bool:
        if path.name not in ("setup.py", "pyproject.toml") or ABOUT_BENCHMARKS.search(path.parent.name):
            return False
        file = self.root / path
        if path.name == "setup.py":
            return path.with_name("__init__.py") not in self.every
        return file.is_file() and bool(_BUILDS_A_PACKAGE.search(file.read_bytes()))


def dotted_name(node: ast.AST) -> str:
    """`a.b.c` for that expression or a call of it, where any other expression counts as an empty name."""
    if isinstance(node, ast.Call):
        return dotted_name(node.func)
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def statements_of(block: ast.AST) -> Iterator[ast.stmt]:
    """The statements in a module's or a class's own scope, also under `if`, `try` and the like."""
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            yield from statements_of(node)
