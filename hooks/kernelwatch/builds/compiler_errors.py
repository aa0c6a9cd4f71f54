"""Finding the compiler's errors in all that a failed build printed."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

_LONGEST_LINE = 300
_LONGEST_EXCERPT = 2400  # so that a pull request's comment holds it whole
_MOST_LINES_BEFORE, _MOST_LINES_AFTER = 4, 10
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_ERROR = re.compile(
    r"\s*(\S.*?(:\d+(:\d+)?:|\(\d+\):) (fatal |catastrophic )?(error|Error|ERROR)\b"  # nvcc and Meson too
    r"|\S.*\.(pyx|pxd|pxi):\d+:\d+: (?<!warning: )"
    r"|.*: (undefined reference to|multiple definition of) "
    r"|(\S*/)?(\S+-)?ld(\.\w+)?: (error|cannot find|library not found|symbol\(s\) not found)"
    r"|(\S*/)?(\S+-)?(gcc|g\+\+|cc|c\+\+|clang|clang\+\+|cc1|cc1plus|<command-line>)(-\d+)?: (fatal )?error:"
    r"|(nvcc|ptxas|nvlink)\b.* (fatal|error) +:|CMake Error\b)"
)
_BEFORE = re.compile(r"\s*(In file included from |from \S+:\d+[,:]$|.*: +(In|in|required) (\w+ )+)")
_AFTER = re.compile(r"\s*(\d* *\| |.*:\d+: +note: |\^)")


class CompilerErrors(NamedTuple):
    first: str  # the first error's line
    excerpt: str  # the errors, with the source lines that they quote


def compiler_errors_in(log: str, checkout: Path | None = None) -> CompilerErrors | None:
    """The compiler, linker and CMake errors in the log, or None. Paths in `checkout` become relative."""
    text = _COLOUR.sub("", log)
    for place in {checkout.resolve(), checkout.absolute()} if checkout else ():
        text = text.replace(f"{place}/", "")
    lines = re.sub(r"(?<!\S)\.\./(?=\w)", "", text).splitlines()  # Meson builds one folder down
    errors: dict[str, int] = {}  # a build may print its failure twice
    for number, line in enumerate(lines):
        if _ERROR.match(line[: 4 * _LONGEST_LINE]) and not line.lstrip().startswith("warning"):
            errors.setdefault(line.strip(), number)
    if not errors:
        return None
    shown = sorted({number for error in errors.values() for number in _around(lines, error)})
    excerpt = dedent("\n".join(lines[number][:_LONGEST_LINE] for number in shown))
    if len(excerpt) > _LONGEST_EXCERPT:
        excerpt = excerpt[:_LONGEST_EXCERPT].rpartition("\n")[0] + "\n..."
    return CompilerErrors(next(iter(errors))[:_LONGEST_LINE], excerpt)


def _around(lines: list[str], error: int) -> Iterator[int]:
    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    yield error
    for number in range(error - 1, max(error - _MOST_LINES_BEFORE, 0) - 1, -1):
        if not _BEFORE.match(lines[number][: 4 * _LONGEST_LINE]):
            break
        yield number
    for number, line in enumerate(lines[error + 1 : error + 1 + _MOST_LINES_AFTER], error + 1):
        is_quoted = line.strip() and (depth(line) > depth(lines[error]) or _AFTER.match(line))
        if is_quoted:
            yield number
        elif line.strip() and not _AFTER.match("".join(lines[number + 1 : number + 2])):
            break
