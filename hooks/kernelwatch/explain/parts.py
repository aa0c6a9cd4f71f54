"""A source file as its parts: the functions, and the statements that define each global name."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kernelwatch.change_impact.change import COMPILED_SOURCE
from kernelwatch.change_impact.functions import states_a_version, words_of

UNNAMED = ""  # the part that holds the statements which define no name

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITION = re.compile(
    r"\s*(?:async )?c?p?def +(?:[\w\[\]:,*]+ +)*\*?(\w+) *\(|\s*(?:\w+ +)*(?:subroutine|fn) +(\w+)"
    r"|[A-Z_]+\([^()]*\) +(\w+) *\("  # after a macro with arguments, which stands for its qualifiers
    r"|(?!(?:if|for|while|switch)\b)(?=\w)[^(=;]*?\b(\w+) *\([^;{]*(?:$|\{)"
)
_MACRO = re.compile(r"# *define +(\w+)")
_ATTRIBUTE = re.compile(r"__(attribute|launch_bounds)__ *\((\(.*?\))?.*?\)")
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")


@dataclass
class SourcePart:
    name: str  # a method's, and a class attribute's, has its class before a dot
    is_function: bool
    lines: dict[int, str] = field(default_factory=dict)  # by their numbers
    code: str = ""  # the same for two versions that differ only in comments and layout
    header: str = ""  # that of what decides how often a call reaches its body, such as a cache's decorator
    mentions: set[str] = field(default_factory=set)
    nested: dict[str, str] = field(default_factory=dict)  # the code of the functions defined in it
    is_import: bool = False
    is_from_a_module: bool = True  # unlike `from . import x`

    @property
    def word(self) -> str:
        """The name by which other code refers to it."""
        name = bare_name(self.name)
        return self.owner if self.owner and name.startswith("__") and name.endswith("__") else name

    @property
    def owner(self) -> str:
        """The name of its class, if it is in one."""
        return bare_name(self.name.partition(" ")[0].rpartition(".")[0])


def bare_name(name: str) -> str:
    """A part's name as it stands after `def`."""
    return name.partition(" ")[0].rpartition(".")[2]


def is_compiled(path: str) -> bool:
    return bool(COMPILED_SOURCE.fullmatch(path)) or path.endswith(".cl")


def parts_of(path: str, text: str) -> dict[str, SourcePart] | None:
    """None if the file is not source code, or not valid."""
    lines = re.split(r"\r\n?|\n", text)
    if is_compiled(path):
        return _merged(_compiled_parts(lines, path.endswith((".pyx", ".pxd"))))
    if not path.endswith(".py"):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = [each for each in ast.parse(text).body if not states_a_version(each, path)]
        return _merged(_python_parts(statements, "", lines))
    except (SyntaxError, ValueError, RecursionError):
        return None


def _merged(parts: Iterator[SourcePart]) -> dict[str, SourcePart]:
    merged: dict[str, SourcePart] = {}
    for part in parts:
        if (first := merged.setdefault(part.name, part)) is not part:
            first.lines |= part.lines
            first.code += part.code
            first.header += part.header
            first.mentions |= part.mentions
            first.nested |= part.nested
            first.is_function |= part.is_function
    return merged


def _python_parts(statements: Sequence[ast.AST], prefix: str, lines: Sequence[str]) -> Iterator[SourcePart]:
    def part(name: str, first: int, last: int | None, *nodes: ast.AST) -> SourcePart:
        numbered = {at: lines[at - 1] for at in range(first, (last or first) + 1)}
        mentions = {word for each in nodes for word in words_of(each)}
        return SourcePart(
            name and prefix + name, False, numbered, "".join(map(ast.dump, nodes)), "", mentions
        )

    for node in statements:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                docstring = _take_docstring(node)
                if not node.decorator_list:  # a decorator may read them, as Triton's does
                    _WithoutAnnotations().visit(node)
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                function = part(node.name + _variant_of(node), first, node.end_lineno, node)
                function.is_function, function.header = True, "".join(map(ast.dump, node.decorator_list))
                function.lines |= dict.fromkeys(docstring, "")
                inner = (each for statement in node.body for each in ast.walk(statement))
                function.nested = {each.name: ast.dump(each) for each in inner if isinstance(each, _Function)}
                yield function
            case ast.ClassDef():
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                yield part(node.name, first, node.lineno, *node.decorator_list, *node.bases, *node.keywords)
                yield from _python_parts(node.body, f"{prefix}{node.name}.", lines)
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    name = (alias.asname or alias.name).partition(".")[0]
                    imported = part(name, alias.lineno, alias.end_lineno, alias)
                    imported.code += f"{getattr(node, 'level', '')} {getattr(node, 'module', '')}"
                    imported.is_import = True
                    if isinstance(node, ast.ImportFrom):
                        imported.mentions.update((node.module or "").split("."))
                        imported.is_from_a_module = bool(node.module)
                    yield imported
            case ast.If() | ast.Try() | ast.ExceptHandler():
                if isinstance(node, ast.If):
                    yield part(UNNAMED, node.lineno, node.test.end_lineno, node.test)
                blocks = [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
                yield from _python_parts(blocks, prefix, lines)
            case ast.Expr(value=ast.Constant()) | ast.Pass():
                pass
            case ast.stmt():
                yield from (part(name, node.lineno, node.end_lineno, node) for name in _assigned_by(node))


class _WithoutAnnotations(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.AnnAssign) and node.value:
            node = ast.Assign([node.target], node.value, type_comment=None)
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, _Function):
            node.returns = None
        return super().generic_visit(node)


def _assigned_by(statement: ast.stmt) -> list[str]:
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    elements = [each for target in targets for each in getattr(target, "elts", [target])]
    elements = [each.value if isinstance(each, ast.Subscript) else each for each in elements]
    if isinstance(statement, ast.For) or not all(isinstance(each, ast.Name) for each in elements):
        return [UNNAMED]
    return [each.id for each in elements if each]


def _variant_of(function: _Function) -> str:
    """What tells a property's setter, or one overload of `singledispatch`, from others of its name."""
    for text in map(ast.unparse, function.decorator_list):
        if variant := re.fullmatch(r"[\w.]+\.(setter|deleter|register)(?:\((.*)\))?", text):
            annotations = [ast.unparse(each.annotation) for each in function.args.args[:2] if each.annotation]
            return f" ({variant[2] or ', '.join(annotations) if variant[1] == 'register' else variant[1]})"
    return ""


def _take_docstring(function: _Function) -> range:
    """Removes it, and returns the lines that it has to itself."""
    if ast.get_docstring(function, clean=False) is None:
        return range(0)
    docstring = function.body.pop(0)
    return range(max(docstring.lineno, function.lineno + 1), (docstring.end_lineno or 0) + 1)


def _compiled_parts(lines: Sequence[str], is_cython: bool) -> Iterator[SourcePart]:
    """Splits by layout alone: a definition starts in the first column, and so does whatever ends it."""
    comment = re.compile("#.*") if is_cython else _COMMENT
    bare = comment.sub(lambda each: "\n" * each[0].count("\n"), "\n".join(lines)).split("\n")
    name, is_function, decorators = UNNAMED, False, list[int]()
    for at, line in enumerate(bare):
        if line.lstrip().startswith("@"):
            decorators.append(at)
            continue
        if macro := _MACRO.match(line):
            name, is_function = macro[1], False
        elif definition := _DEFINITION.match(_ATTRIBUTE.sub("", line)):
            name, is_function = next(filter(None, definition.groups())), True
        elif re.match(r"\w+\b(?!:\s*$)|#\s*include", line):
            name, is_function = UNNAMED, False
        for each in [*decorators, at] if line.strip() else ():
            words = re.findall(r"\w+|\S", bare[each])
            indent = re.sub(r"\S.*", "", bare[each]) if is_cython else ""
            yield SourcePart(
                name, is_function, {each + 1: lines[each]}, indent + " ".join([*words, ""]), "", set(words)
            )
        decorators = []
        if re.match(r"\}", line):
            name, is_function = UNNAMED, False
