"""Users' text in Markdown, where it must stay text."""

import re
from collections.abc import Sequence

from kernelwatch.formatting.terminal import printable

_LONGEST_TEXT = 400


# Nothing in such words is markup, a link or a mention.
_HARMLESS = re.compile(r"(?:[A-Za-z0-9 ,;%()'+\[\]-]|:(?= |$)|\.(?=\d| |$))*")


def code(text: str) -> str:
    """Users' text as a code span, in which nothing is markup, a link or a mention."""
    text = printable(text[:_LONGEST_TEXT])[:_LONGEST_TEXT] + ("..." if len(text) > _LONGEST_TEXT else "")
    fence = "`" * (_longest_backtick_run(text) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text or ' '}{fence}"


def sentence(text: str) -> str:
    """A finding, with its names as code spans. A fork's report may hold any text, which is then one span."""
    parts = text.split("`")
    words = parts[::2]
    is_harmless = len(parts) % 2 and all(map(_HARMLESS.fullmatch, words)) and all(words[1:])
    if not is_harmless or len(text) > 2 * _LONGEST_TEXT or re.search(r"\][(\[]|^[^`\w]|^\d+[.)]|GH-", text):
        return code(text)
    return "".join(code(part) if at % 2 else part for at, part in enumerate(parts))


def fenced(lines: Sequence[str], language: str) -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max(3, _longest_backtick_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
