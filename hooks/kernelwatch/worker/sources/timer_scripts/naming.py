"""Names for a script's timer calls. They come from its labels, code and loops, never from a line number."""

import ast
import dataclasses
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import cache, partial
from types import FrameType, SimpleNamespace
from typing import Any, NamedTuple

from kernelwatch.worker.sources.timed_calls.call import variables_of
from kernelwatch.worker.sources.timed_calls.inline_code import definitions_of, tree_of

_LONGEST_VALUE, _MOST_ITEMS = 60, 12


class TimerCall(NamedTuple):
    point: str  # of a `perf_report`, which is then its name
    title: str
    details: tuple[str, ...]
    further: Mapping[str, str]  # variables that may tell it from others with the same name

    @property
    def name(self) -> str:
        return self.point or (f"{self.title}[{','.join(self.details)}]" if self.details else self.title)


def text_of(value: Any, depth: int = 0) -> str | None:
    """A short text that is the same in every process. None if the value has none."""
    text = _text_of(value, depth)
    is_fit = text is not None and len(text) <= _LONGEST_VALUE * (1 if isinstance(value, str) else 2)
    return " ".join(str(text).split()) if is_fit else None


def _text_of(value: Any, depth: int) -> str | None:
    kind = type(value)
    if isinstance(value, Enum):
        return value.name
    if value is None or isinstance(value, bool | int | float | str):
        return None if isinstance(value, str) and value.startswith("/") else str(value)
    if kind.__name__ in ("dtype", "device", "memory_format") or kind.__name__.endswith("DType"):
        return str(value).removeprefix("torch.")
    if hasattr(kind, "shape") and hasattr(kind, "dtype"):
        return (
            str(value) if kind.__module__ == "numpy" and not value.shape else "x".join(map(str, value.shape))
        )
    if dataclasses.is_dataclass(kind) or kind is SimpleNamespace:
        value = getattr(value, "__dict__", {})
    if isinstance(value, tuple | list | dict):
        if depth > 1 or not 0 < len(value) <= _MOST_ITEMS:
            return None
        items = [text_of(each, depth + 1) for each in (value.values() if isinstance(value, dict) else value)]
        if all(each in (None, "None") for each in items) or (None in items and not isinstance(value, tuple)):
            return None
        are_sizes = not isinstance(value, dict) and all(type(each) is int for each in value)
        return ("x" if are_sizes else "-").join(filter(None, items)) or None
    name = getattr(value, "__name__", None) if callable(value) else None
    return None if name == "<lambda>" else name


def describe_call(
    frames: Sequence[FrameType], function: Any, title: str, details: Sequence[str], code: str, env: str
) -> TimerCall:
    """`frames` are the suite's own, the outermost first. The other arguments are what the timer was given."""
    code = code or _code_of(function)
    looped: dict[str, str] = {}
    arguments: dict[str, str] = {}
    others: dict[str, str] = {}
    for frame in frames:
        variables, in_loops = frame.f_locals, _loop_variables(frame)
        parameters = frame.f_code.co_varnames[: frame.f_code.co_argcount + frame.f_code.co_kwonlyargcount]
        for name in dict.fromkeys([*in_loops, *variables]):
            value = variables.get(name, frame.f_globals.get(name))
            if name.startswith("_") or (text := text_of(value)) is None:
                continue
            if name in in_loops:
                looped[name] = text
            elif name in parameters:
                arguments[name] = text
            elif not isinstance(value, float | list | dict):  # those may be earlier times
                others[name] = text
    held = function if isinstance(function, dict) else variables_of(function)  # as where a helper calls `f`
    arguments |= {name: text for name, each in held.items() if callable(each) and (text := text_of(each))}
    within = ".".join(each.f_code.co_name for each in frames if each.f_code.co_name != "<module>")
    further = {
        **arguments,
        "call": " ".join(code.split())[: 2 * _LONGEST_VALUE],
        "in": within or "script",
        **others,
    }
    if not (title or details):
        details, looped = [f"{name}={text}" for name, text in looped.items()], {}
    return TimerCall(
        "", " ".join(title.split()) or _callee_in(code), tuple(details), {"env": env} | looped | further
    )


def distinct_names(calls: Sequence[TimerCall]) -> list[str]:
    """Adds to equal names the fewest variables that differ, and to those that stay equal a number."""
    details: list[list[str]] = [[] for _ in calls]

    def separate(group: list[int], variables: list[str]) -> None:
        for position, variable in enumerate(variables if len(group) > 1 else ()):
            parts = defaultdict(list)
            for each in group:
                parts[calls[each].further.get(variable)].append(each)
            if len(parts) > 1 and None not in parts:
                for text, part in parts.items():
                    for each in part:
                        details[each].append(f"{variable}={text}")
                    separate(part, variables[position + 1 :])
                return
        for number, each in enumerate(group[1:], 2):
            details[each].append(f"#{number}")

    groups = defaultdict(list)
    for position, call in enumerate(calls):
        groups[call.name].append(position)
    for group in groups.values():
        separate(group, list(calls[group[0]].further))
    return [_with_details(call.name, more) for call, more in zip(calls, details, strict=True)]


def _with_details(name: str, details: Sequence[str]) -> str:
    if not details:
        return name
    return f"{name[:-1]},{','.join(details)}]" if name.endswith("]") else f"{name}[{','.join(details)}]"


def _code_of(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    if getattr(function, "__name__", None) == "<lambda>":
        return next(
            (
                ast.unparse(node.body)
                for node in definitions_of(function.__code__)
                if isinstance(node, ast.Lambda)
            ),
            "call",
        )
    return str(getattr(function, "__name__", type(function).__name__))


def _callee_in(code: str) -> str:
    """What the last line calls first. Earlier lines tend to prepare for it."""
    matches = (re.search(r"([A-Za-z_][\w.]*)[(\[]", line) for line in reversed(re.split("[;\n]", code)))
    return next((each[1] for each in matches if each), " ".join(code.split())[:_LONGEST_VALUE])


def _loop_variables(frame: FrameType) -> list[str]:
    """Those of the loops that the frame is in. An outer function's loops are not its own."""
    return _loop_variables_at(frame.f_code.co_filename, frame.f_code.co_firstlineno, frame.f_lineno)


@cache
def _loop_variables_at(file: str, first_line: int, line: int) -> list[str]:
    names: list[str] = []
    for node in ast.walk(tree_of(file)):
        if first_line <= getattr(node, "lineno", 0) <= line <= (getattr(node, "end_lineno", 0) or 0):
            loops: Any = [node] if isinstance(node, ast.For) else getattr(node, "generators", ())
            for loop in loops:
                target = loop.target
                if isinstance(target, ast.Tuple) and ast.unparse(loop.iter).startswith("enumerate("):
                    target = target.elts[-1]  # a position would shift when a point is added
                names += [each.id for each in ast.walk(target) if isinstance(each, ast.Name)]
    return names
