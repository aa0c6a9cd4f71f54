"""Recompiling a suite's function so that each of its calls and operators first asks a hook what to call.

`f(x)` becomes `hook(site, f)(x)`, and `a @ b` becomes `hook(site, operator.matmul)(a, b)`. A profiler would
see neither the result of a C function nor an operator.
"""

import ast
import builtins
import linecache
import operator
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

_HOOK, _OPERATORS = "__kernelwatch_hook__", "__kernelwatch_operators__"
_OPERATOR_NAMES: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.MatMult: "matmul", ast.Div: "truediv"},
    **{ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitOr: "or_", ast.BitXor: "xor", ast.BitAnd: "and_", ast.Invert: "invert", ast.USub: "neg"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_LONGEST_SOURCE = 60


@dataclass
class CallSite:
    source: str
    place: str  # file:line
    column: int
    arguments: list[str]  # the source of each positional one
    calls: int = 0
    next_watched: int = 1
    writes: bool = False  # to an argument

    def __str__(self) -> str:
        return f"`{self.source}` at {self.place}" if self.place else self.source


class _Operators:
    """The functions that stand for syntax."""

    def __init__(self) -> None:
        vars(self).update(vars(operator), getattr=getattr, iter=iter, is_in=_is_in, assign=_assign)


def _is_in(item: object, container: Any) -> bool:
    return item in container


def _assign(value: object, container: Any, key: object) -> None:
    container[key] = value


class Instrumenter:
    def __init__(self, hook: Callable[[int, Any], Any], suite_folders: tuple[str, ...]) -> None:
        self.sites: list[CallSite] = []  # the hook gets a position in this list
        self._suite_folders = suite_folders
        self._files: set[str] = set()
        self._instrumented: dict[tuple[str, CodeType], CodeType] = {}
        self._originals: dict[FunctionType, CodeType] = {}
        self._hooks: dict[int, Callable[[int, Any], Any]] = defaultdict(lambda: hook)  # by site
        vars(builtins).update({_HOOK: self._hooks, _OPERATORS: _Operators()})

    def instrument(self, function: FunctionType) -> None:
        """Replaces the function's code. Functions within it keep theirs, since a JIT compiler may read it."""
        if (file := function.__code__.co_filename) not in self._files:
            self._files.add(file)
            source = "".join(linecache.getlines(file))
            folder = next((each for each in self._suite_folders if file.startswith(each)), "")
            name = file.removeprefix(folder) if folder.endswith("/") else file.rpartition("/")[2]
            tree = ast.fix_missing_locations(_Rewriter(self.sites, name).visit(ast.parse(source)))
            self._pair(*(compile(each, file, "exec", dont_inherit=True) for each in (source, tree)))
        if code := self._instrumented.get((file, function.__code__)):
            self._originals[function], function.__code__ = function.__code__, code

    def unhook(self, site: int) -> None:
        self._hooks[site] = dict[int, Any]().get  # it returns the callee, and runs no Python

    def restore(self) -> None:
        for function, code in self._originals.items():
            function.__code__ = code

    def _pair(self, original: CodeType, rewritten: CodeType) -> CodeType:
        """Notes the rewritten code of each function, and returns the code that its parent is to hold."""
        inner = [
            [each for each in code.co_consts if isinstance(each, CodeType)] for code in (original, rewritten)
        ]
        if [each.co_name for each in inner[0]] != [each.co_name for each in inner[1]]:
            return original
        held = {id(new): self._pair(old, new) for old, new in zip(*inner, strict=True)}
        rewritten = rewritten.replace(
            co_consts=tuple(held.get(id(each), each) for each in rewritten.co_consts)
        )
        self._instrumented[original.co_filename, original] = rewritten
        return rewritten if original.co_name in _COMPREHENSIONS else original


class _Rewriter(ast.NodeTransformer):
    def __init__(self, sites: list[CallSite], file: str) -> None:
        self._sites, self._file = sites, file

    def visit_Call(self, node: ast.Call) -> ast.AST:
        site = self._site(node, node.args)
        self.generic_visit(node)
        node.func = _hooked(site, node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self._as_call(node, _OPERATOR_NAMES.get(type(node.op)), node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self._as_call(node, _OPERATOR_NAMES.get(type(node.op)), node.operand)

    def visit_Compare(self, node: ast.Compare) -> Any:
        kind = type(node.ops[0])
        name = "is_in" if kind is ast.In else _OPERATOR_NAMES.get(kind)
        return self._as_call(node, name if len(node.ops) == 1 else None, node.left, node.comparators[0])

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        return self._as_call(
            node, "getitem" if isinstance(node.ctx, ast.Load) else None, node.value, node.slice
        )

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        node.value = self._as_read(node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if len(node.targets) == 1 and isinstance(target := node.targets[0], ast.Subscript):
            call = self._as_call(node, "assign", node.value, target.value, target.slice)
            return ast.copy_location(ast.Expr(call), node)
        node.value = self._as_read(node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        target, name = node.target, f"i{_OPERATOR_NAMES[type(node.op)].rstrip('_')}"
        if not isinstance(getattr(target, "value", target), ast.Name) or isinstance(target, ast.Subscript):
            return self.generic_visit(node)  # reading its target twice might have an effect
        current = ast.parse(ast.unparse(target), mode="eval").body
        for each in ast.walk(current):
            ast.copy_location(each, target)
        return ast.copy_location(ast.Assign([target], self._as_call(node, name, current, node.value)), node)

    def visit_For(self, node: ast.For) -> ast.AST:
        iterable, node.iter = self._as_call(node.iter, "iter", node.iter), ast.Constant(None)
        self.generic_visit(node)
        node.iter = iterable
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        if not node.is_async:
            node.iter = self._as_call(node.iter, "iter", node.iter)
        node.ifs = [*map(self.visit, node.ifs)]
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.body = [*map(self.visit, node.body)]  # a pattern only looks like an expression
        return node

    def _as_read(self, value: ast.expr) -> Any:
        """An attribute whose value is kept or dropped, as a property's is when it is timed."""
        if isinstance(value, ast.Attribute) and not value.attr.startswith("_"):
            return self._as_call(value, "getattr", value.value, ast.Constant(value.attr))
        return self.visit(value)

    def _as_call(self, node: ast.expr | ast.stmt, name: str | None, *operands: ast.expr) -> Any:
        if not name:
            return self.generic_visit(node)
        function = ast.Attribute(ast.Name(_OPERATORS, ast.Load()), name, ast.Load())
        callee = _hooked(self._site(node, operands), function)
        return ast.copy_location(ast.Call(callee, [*map(self.visit, operands)], []), node)

    def _site(self, node: ast.expr | ast.stmt, arguments: Any) -> int:
        place = f"{self._file}:{node.lineno}"
        self._sites.append(CallSite(_short(node), place, node.col_offset, [*map(_short, arguments)]))
        return len(self._sites) - 1


def _hooked(site: int, callee: ast.expr) -> ast.expr:
    hook = ast.Subscript(ast.Name(_HOOK, ast.Load()), ast.Constant(site), ast.Load())
    return ast.Call(hook, [ast.Constant(site), callee], [])


def _short(node: ast.AST) -> str:
    source = ast.unparse(node).replace("`", "'")
    return source if len(source) <= _LONGEST_SOURCE else f"{source[: _LONGEST_SOURCE - 3]}..."
