"""A Python file as its functions and its module-level code, each of which may change by itself."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator

MODULE_LEVEL = ""  # in the place of a function's name

_Function = ast.FunctionDef | ast.AsyncFunctionDef
# What setuptools-scm, hatch-vcs and Versioneer write anew for each commit.
_VERSION = re.compile(r"_*(\w+_)?(version(_tuple|_json|_info)?|commit_id|git_(revision|hash))_*")
# Decorators whose functions Numba finds through its registries, or compiles without keeping a record.
_COMPILER_HOOK = re.compile(
    r"stencil|vectorize|\b(overload|lower_|type_callable|typeof_impl|register_|infer|(un)?box\b)"
)
_CALL_TIME_DECORATORS = {"staticmethod", "classmethod", "property"}


class PythonSource:
    """A parsed file, without comments and layout. Raises SyntaxError or ValueError if it is not Python."""

    def __init__(self, text: bytes, file: str = "") -> None:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        self.parts: dict[str, str] = defaultdict(str)  # the code of each function, by its dotted name
        self.mentions: dict[str, set[str]] = defaultdict(set)  # the names in each function
        self.bindings: dict[str, set[str]] = defaultdict(set)  # the names that each global is defined from
        self.compiler_hooks: set[str] = set()
        self._spans: list[tuple[int, int, str]] = []
        tree.body = [each for each in tree.body if not states_a_version(each, file)]
        self._extract_functions(tree, "")
        self.parts[MODULE_LEVEL] = ast.dump(tree)
        for name, parts in _bindings_in(tree):
            self.bindings[name] |= parts

    def function_at(self, line: int) -> str:
        """The name of the function at this line. A nested function counts as the one around it."""
        return next((name for first, last, name in self._spans if first <= line <= last), MODULE_LEVEL)

    def _extract_functions(self, node: ast.AST, prefix: str) -> None:
        for child in list(ast.iter_child_nodes(node)):
            if isinstance(child, ast.ClassDef):
                methods = {each.name for each in child.body if isinstance(each, _Function)}
                self.bindings[child.name] |= methods
                self._extract_functions(child, f"{prefix}{child.name}.")
            elif isinstance(child, _Function):
                self._extract(child, prefix + child.name)
                if isinstance(node, ast.Module | ast.ClassDef) and _only_binds_its_name(child):
                    node.body.remove(child)  # so that adding a function changes no other
            elif not isinstance(child, ast.expr):
                self._extract_functions(child, prefix)

    def _extract(self, function: _Function, name: str) -> None:
        """Records the function and empties its body. Its decorators and defaults stay module-level code."""
        first = min(each.lineno for each in (function, *function.decorator_list))
        self._spans.append((first, function.end_lineno or first, name))
        self.parts[name] += ast.dump(function)
        self.mentions[name] |= words_of(function)
        self.bindings[function.name] |= self.mentions[name]
        if any(_COMPILER_HOOK.search(ast.unparse(each)) for each in function.decorator_list):
            self.compiler_hooks.add(name)
        function.body = []


def _only_binds_its_name(function: _Function) -> bool:
    defaults = [*function.args.defaults, *filter(None, function.args.kw_defaults)]
    decorators = {ast.unparse(each) for each in function.decorator_list}
    return decorators <= _CALL_TIME_DECORATORS and all(map(_is_literal, defaults))


def _is_literal(node: ast.expr) -> bool:
    literal = ast.Constant | ast.Tuple | ast.List | ast.UnaryOp | ast.unaryop | ast.expr_context
    return all(isinstance(each, literal) for each in ast.walk(node))


def states_a_version(statement: ast.stmt, file: str) -> bool:
    if not isinstance(statement, ast.Assign) or not _is_literal(statement.value):
        return False
    is_a_number = isinstance(statement.value, ast.Constant) and isinstance(statement.value.value, int | float)
    names = [ast.unparse(each) for each in statement.targets]
    is_the_packages = "version" in file or any(name.startswith("__") for name in names)
    return is_the_packages and not is_a_number and all(map(_VERSION.fullmatch, names))


def _bindings_in(tree: ast.Module) -> Iterator[tuple[str, set[str]]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.alias) and node.asname:
            yield node.asname, set(node.name.split("."))
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.For):
            names = words_of(node)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from ((name, names) for name in words_of(target))


def words_of(node: ast.AST) -> set[str]:
    names = set[str]()
    for each in ast.walk(node):
        if isinstance(each, ast.Name):
            names.add(each.id)
        elif isinstance(each, ast.Attribute):
            names.add(each.attr)
        elif isinstance(each, ast.alias):
            names.update(each.name.split("."))
        elif isinstance(each, ast.ImportFrom):
            names.update((each.module or "").split("."))
    return names
