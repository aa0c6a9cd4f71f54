"""The version of a class that states none: a digest of its code, and of the suite's code that it names."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from typing import Any

# These only choose cases and checks, so adding a size keeps the history of the others.
_SELECTING = {"params", "presets", "tags", "timeout", "probes"}
_DEFINITIONS = ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef
_DIGITS = 16  # enough for the gate to tell a digest from a version that was raised
_EVERYTHING = "*"


class DefaultVersion:
    """A descriptor, so that stock asv finds a version too. Any class's own `version` comes first."""

    def __get__(self, instance: object, owner: type) -> Any:
        for base in owner.__mro__:
            if vars(base).get("version", self) is not self:  # a mixin's, which is listed after Benchmark
                return base.version  # type: ignore[attr-defined]
        try:
            return _digest_of(owner)
        except (OSError, TypeError, KeyError) as error:
            raise AttributeError(f"{owner.__name__} has no version, and no source to derive one") from error


@cache
def _digest_of(owner: type) -> str:
    suite = _package_of(owner.__module__)
    pending = [
        (base.__module__, base.__qualname__.partition(".")[0])
        for base in owner.__mro__
        if _package_of(base.__module__) not in ("kernelwatch", *sys.stdlib_module_names)
    ]
    if not pending:
        raise OSError
    # No statement need name a class that was made by `type`.
    pending = [(module, name if _statements_for(module, name) else _EVERYTHING) for module, name in pending]
    seen, texts = set(), set()
    while pending:
        if (wanted := pending.pop()) not in seen:
            seen.add(wanted)
            module, name = wanted
            for statement in _statements_for(module, name):
                if isinstance(statement, ast.Import | ast.ImportFrom):
                    for source, member in _imported(statement, module, name):
                        if _package_of(source) != suite:
                            texts.add(f"{name} is {source} {member}")
                        elif _has_source(source):
                            pending.append((source, member))
                else:
                    texts.add(_text_of(statement))
                    pending += [(module, each.id) for each in _nodes(statement) if isinstance(each, ast.Name)]
    return hashlib.sha256(ascii(sorted(texts)).encode()).hexdigest()[:_DIGITS]


def _package_of(module: str) -> str:
    return module.partition(".")[0]


@cache
def _statements(module: str) -> list[ast.stmt]:
    return ast.parse(inspect.getsource(sys.modules[module])).body


def _has_source(module: str) -> bool:
    with suppress(OSError, TypeError, KeyError):
        return bool(_statements(module))
    return False


def _statements_for(module: str, name: str) -> list[ast.stmt]:
    """The module's statements that bind the name, or change what it holds."""
    statements = filter(_counts, _statements(module))
    return [each for each in statements if name == _EVERYTHING or {name, _EVERYTHING} & set(_bound_by(each))]


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or _package_of(node.name)
    elif isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(node, ast.Tuple | ast.List):
        yield from (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
    elif isinstance(node, ast.Expr):  # a call such as `SIZES.append(9)`
        called = getattr(getattr(node.value, "func", None), "value", None)
        yield from [called.id] if isinstance(called, ast.Name) else ()
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound_by(child)


def _imported(statement: ast.Import | ast.ImportFrom, module: str, name: str) -> Iterator[tuple[str, str]]:
    """The module and the member that the name stands for."""
    for alias in statement.names:
        if name not in (_EVERYTHING, *_bound_by(alias)) and alias.name != _EVERYTHING:
            continue
        if isinstance(statement, ast.Import):
            yield alias.name, _EVERYTHING
            continue
        source = resolve_name(
            "." * statement.level + (statement.module or ""), sys.modules[module].__package__
        )
        is_a_module = _package_of(source) == _package_of(module) and f"{source}.{alias.name}" in sys.modules
        if is_a_module:
            yield f"{source}.{alias.name}", _EVERYTHING
        else:
            yield source, name if alias.name == _EVERYTHING else alias.name


def _counts(node: object, parent: object = None) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # a docstring
        return False
    is_member = isinstance(parent, ast.ClassDef) and isinstance(node, ast.Assign | ast.AnnAssign)
    return not (is_member and isinstance(node, ast.AST) and _SELECTING.issuperset(_bound_by(node)))


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        if _counts(child, node):
            yield from _nodes(child)


def _text_of(node: object) -> str:
    """Like `ast.dump`, without the empty fields, which differ between versions of Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = []
    for name, value in ast.iter_fields(node):
        children = [each for each in value if _counts(each, node)] if isinstance(value, list) else [value]
        if value is not None and children:
            fields.append(f"{name}={','.join(map(_text_of, children))}")
    return f"{type(node).__name__}({';'.join(fields)})"
