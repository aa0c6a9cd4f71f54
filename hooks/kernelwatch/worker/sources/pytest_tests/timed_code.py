"""What a test hands to the fixture, read from its source."""

import ast
import inspect
from collections.abc import Iterator
from typing import Any

from kernelwatch.worker.sources.pytest_tests.other_plugins import FIXTURES
from kernelwatch.worker.sources.timed_calls.inline_code import InlineCode, definitions_of

_WAYS_TO_TIME = {*FIXTURES, *(f"{name}.pedantic" for name in FIXTURES)}


def code_of(item: Any, suite_prefixes: tuple[str, ...]) -> tuple[str, str]:
    """The test's own code, and the timed code that lies among the tests."""
    function = getattr(item, "function", None)
    if not (
        function and inspect.isfunction(function := inspect.unwrap(getattr(function, "__func__", function)))
    ):
        return "", ""
    tests = definitions_of(function.__code__)
    inline = InlineCode(suite_prefixes, [function.__code__], with_closures=False)
    for timed in (each for test in tests for each in _timed_in(test)):
        inline.add_code(function.__globals__, timed)
    inline.add_values(getattr(getattr(item, "callspec", None), "params", {}).values())
    return "\n".join(map(ast.unparse, tests)), str(inline)


def _timed_in(test: ast.AST) -> Iterator[ast.AST]:
    for node in ast.walk(test):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in _WAYS_TO_TIME:
            yield from [*node.args, *(each.value for each in node.keywords if each.arg == "target")][:1]
        elif isinstance(node, ast.FunctionDef) and _WAYS_TO_TIME & set(map(ast.unparse, node.decorator_list)):
            yield node
