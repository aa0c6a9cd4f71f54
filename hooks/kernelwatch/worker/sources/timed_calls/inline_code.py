"""The timed code that lies in a test or a script itself, as the kernel of a tutorial does."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_Globals = Mapping[str, Any]
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@cache
def tree_of(file: str) -> ast.Module:
    return ast.parse(Path(file).read_bytes(), file)


@cache
def definitions_of(code: CodeType) -> list[ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef]:
    """A function's definition, with its decorators. A line may hold several lambdas."""
    definitions: list[Any] = []
    for node in ast.walk(tree_of(code.co_filename)) if Path(code.co_filename).is_file() else ():
        if isinstance(node, ast.Lambda) and (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno):
            used = {getattr(each, "id", getattr(each, "attr", None)) for each in ast.walk(node)}
            definitions += [node] if used.issuperset([*code.co_names, *code.co_freevars]) else []
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == code.co_name:
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            definitions += [node] if first_line == code.co_firstlineno else []
    return definitions


class InlineCode:
    """Collects the suite's definitions that a timed call leads to, and the constants that those read.

    What only makes its inputs is left out, since another input is no change of the code under test.
    """

    def __init__(
        self, suite_prefixes: tuple[str, ...], scopes: Sequence[CodeType], with_closures: bool
    ) -> None:
        """`scopes` are the functions around the timer's call. A test's closures are no code under test."""
        self._prefixes, self._with_closures = suite_prefixes, with_closures
        self._scopes = [node for code in scopes for node in definitions_of(code)]
        self._texts: set[str] = set()
        self._seen: set[tuple[ast.AST, bool]] = set()

    def __str__(self) -> str:
        return "\n\n".join(sorted(self._texts))

    def add_values(self, values: Iterable[Any]) -> None:
        """Functions, compiled ones and instances, which the timed call was handed."""
        for value in values:
            if isinstance(value, partial):
                self.add_values([value.func, *value.args, *value.keywords.values()])
            elif callable(value):
                owner = getattr(value, "__self__", None)
                named = (each for each in (value, type(value), type(owner)) if hasattr(each, "__name__"))
                for each in named:
                    if module := sys.modules.get(str(getattr(each, "__module__", None))):
                        self._follow(vars(module), each.__name__, is_called=True, is_within=False)

    def add_code(self, module: _Globals, node: ast.AST, is_within: bool = False) -> None:
        """`is_within` says that the node is part of the timed code, so that all that it reads counts."""
        if (node, is_within) in self._seen:
            return
        self._seen.add((node, is_within))
        nodes = list(ast.walk(node))
        called = {_root_of(each.func) for each in nodes if isinstance(each, ast.Call)} | {_root_of(node)}
        for name in {each.id for each in nodes if isinstance(each, ast.Name)} - _locals_of(node):
            self._follow(module, name, name in called, is_within)
        for each in nodes:
            if isinstance(each, ast.Attribute) and isinstance(
                other := module.get(_root_of(each)), ModuleType
            ):
                self._follow(vars(other), each.attr, is_called=True, is_within=is_within)

    def _follow(self, module: _Globals, name: str, is_called: bool, is_within: bool) -> None:
        if not (file := str(module.get("__file__"))).startswith(self._prefixes) or not file.endswith(".py"):
            return
        local = (
            [] if is_within else [each for scope in self._scopes for each in _bindings(scope).get(name, [])]
        )
        for node in local or _bindings(tree_of(file)).get(name, []):
            if isinstance(node, ast.ImportFrom):
                package = str(module.get("__package__")).rsplit(".", node.level - 1)[:1] if node.level else []
                if source := sys.modules.get(".".join([*package, *filter(None, [node.module])])):
                    for alias in (each for each in node.names if (each.asname or each.name) == name):
                        self._follow(vars(source), alias.name, is_called, is_within)
            elif isinstance(node, _DEFINITIONS):
                self._add_definition(module, node, is_local=bool(local), is_called=is_called)
            elif is_within or is_called:
                if (is_within and not local) or (self._with_closures and isinstance(node, ast.Lambda)):
                    self._texts.add(f"{name} = {ast.unparse(node)}")
                self.add_code(module, node, is_within)
            elif isinstance(node, ast.Constant) and "\n" in str(node.value):  # a kernel's source
                self._texts.add(str(node.value))

    def _add_definition(self, module: _Globals, node: Any, is_local: bool, is_called: bool) -> None:
        if any("fixture" in ast.unparse(each) for each in node.decorator_list):
            if is_called:
                self.add_code(module, node)
        elif node not in self._scopes:
            if self._with_closures or not is_local:
                self._texts.add(ast.unparse(node))
            self.add_code(module, node, is_within=not is_local)


@cache
def _bindings(scope: ast.AST) -> Mapping[str, list[ast.AST]]:
    """What a module or a function binds each name to: a definition, an import or an expression."""
    bindings = defaultdict[str, list[ast.AST]](list)
    for node in _nodes_in(scope):
        if isinstance(node, _DEFINITIONS):
            bindings[node.name].append(node)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                bindings[alias.asname or alias.name].append(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.For):
            value = node.iter if isinstance(node, ast.For) else node.value
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for each in ast.walk(target):
                    if value and isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                        bindings[each.id].append(value)
    return dict(bindings)


def _nodes_in(scope: ast.AST) -> Iterator[Any]:
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            yield from _nodes_in(node)


def _locals_of(node: ast.AST) -> set[str]:
    """Those of the functions in it, which hide the module's names."""
    functions = (each for each in ast.walk(node) if isinstance(each, ast.FunctionDef | ast.Lambda))
    return {
        name
        for function in functions
        for name in (
            *(each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)),
            *_bindings(function),
        )
    }


def _root_of(node: ast.AST) -> str:
    """The name with which an expression such as `kernel[grid].run` starts."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
