"""The timed code that lies in a script itself, as the kernel of a tutorial does."""

import ast
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

from kernelwatch.worker.sources.timed_calls.call import names_in, variables_of
from kernelwatch.worker.sources.timer_scripts.naming import definitions_of, tree_of

# Where Triton, Numba, JAX and torch.compile keep the function that they compile.
_WRAPPED = ("fn", "py_func", "__wrapped__", "_torchdynamo_orig_callable", "_orig_mod")
_MOST_OBJECTS = 2000


def inline_code(timed: Any, suite_prefixes: tuple[str, ...]) -> str:
    """The definitions in the suite that it leads to by name, without their comments."""
    texts, pending, seen = set[str](), [timed], {id(timed)}
    for value in pending:
        is_inline = isinstance(value, FunctionType) and value.__code__.co_filename.startswith(suite_prefixes)
        if is_inline and Path(value.__code__.co_filename).is_file():
            texts.update(map(ast.unparse, [*definitions_of(value), *_assignments_read_by(value)]))
        for each in _leads_of(value, is_inline, suite_prefixes):
            if id(each) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(each))
                pending.append(each)
    return "\n\n".join(sorted(texts))


def _assignments_read_by(function: FunctionType) -> Iterator[ast.AST]:
    """The module's assignments to what a kernel or its decorators name, such as its block size."""
    if "<" in function.__qualname__:  # a closure around the timed call reads the inputs
        return
    nodes = (each for definition in definitions_of(function) for each in ast.walk(definition))
    names = {each.id for each in nodes if isinstance(each, ast.Name)} - set(function.__code__.co_varnames)
    for statement in tree_of(function.__code__.co_filename).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if any(getattr(each, "id", None) in names for target in targets for each in ast.walk(target)):
                yield statement


def _leads_of(value: Any, is_inline: bool, suite_prefixes: tuple[str, ...]) -> Iterator[Any]:
    if is_inline:
        for each in variables_of(value).values():
            if isinstance(each, ModuleType) and str(vars(each).get("__file__")).startswith(suite_prefixes):
                yield from (vars(each)[name] for name in names_in(value.__code__) if name in vars(each))
            yield each
    if isinstance(value, partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif type(value) in (dict, list, tuple):
        members = list(value.values() if isinstance(value, dict) else value)[:100]
        yield from filter(callable, members)
    elif isinstance(value, type):
        methods = (getattr(each, "__func__", each) for kind in value.__mro__ for each in vars(kind).values())
        yield from (
            each
            for each in methods
            if isinstance(each, FunctionType) and each.__code__.co_filename.startswith(suite_prefixes)
        )
    elif callable(value):
        attributes = getattr(value, "__dict__", {})
        yield from (attributes[name] for name in (*_WRAPPED, "_modules") if name in attributes)
        yield type(value)
        if isinstance(value, FunctionType) and not is_inline:  # a decorator's wrapper
            yield from (
                each
                for each in variables_of(value).values()
                if isinstance(each, FunctionType) and each.__code__.co_filename.startswith(suite_prefixes)
            )
