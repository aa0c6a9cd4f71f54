"""Where in the project's own code a stack leads."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kernelwatch.explain.profiles import line_of
from kernelwatch.formatting.sentences import quoted
from kernelwatch.model.profiles import Frame

_ANONYMOUS = re.compile(r"(\.<\w+>)+$")  # a lambda or a comprehension counts for the function around it


@dataclass
class Places:
    is_own: Callable[[str], bool]

    def key(self, stack: tuple[Frame, ...]) -> tuple[str, str]:
        """The function and the line's text, which match between the sides although edits shift lines."""
        frame = self._innermost(stack)
        return (frame.function, line_of(frame)) if frame else ("", "")

    def phrase(self, stack: tuple[Frame, ...]) -> str:
        """The function and line as words to append, or nothing if the stack has none of the project's."""
        if not (frame := self._innermost(stack)):
            return ""
        line = f" at {quoted(f'{Path(frame.file).name}:{frame.line}')}" if frame.line else ""
        return f" in {quoted(frame.function)}{line}"

    def _innermost(self, stack: tuple[Frame, ...]) -> Frame | None:
        own = [each for each in reversed(stack) if self.is_own(each.file)]
        # Python 3.10 and Dynamo do not say which function a lambda is in, so its caller stands for it.
        frame = min(own, key=lambda each: each.function.startswith("<"), default=None)
        return frame and frame._replace(function=_ANONYMOUS.sub("", frame.function))
