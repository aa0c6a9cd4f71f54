"""The Python code behind a JAX program and each of its instructions.

The key of JAX's cache leaves the metadata out, so a cached executable may have the files and lines of another
commit. The jaxpr is always this process's, so the metadata serves only to pick one of its equations.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from itertools import takewhile
from types import CodeType
from typing import Any, NamedTuple

from jax._src import core, source_info_util

from kernelwatch.model.profiles import Frame, Stack
from kernelwatch.worker.profilers import HARNESS_FOLDER, ProfiledCall
from kernelwatch.worker.profilers.compiled_programs.hlo import Metadata


class _Equation(NamedTuple):
    stack: Stack
    column: int  # in the innermost frame
    scope: str
    elements: int


def calling_stack() -> Stack:
    """The user's frames from the profiled call inwards."""
    return tuple(frame for frame, _ in _places_of(source_info_util.current().traceback))


def _places_of(traceback: Any) -> list[tuple[Frame, int]]:
    frames = zip(*traceback.raw_frames(), strict=True) if traceback else ()
    within = takewhile(lambda each: each[0] is not ProfiledCall.profiled_calls.__code__, frames)
    return [place for each in within if (place := _place_of(*each, each[0].co_filename))][::-1]


@cache
def _place_of(code: CodeType, offset: int, file: str) -> tuple[Frame, int] | None:
    """`file` is part of the key, since code objects from two files can be equal."""
    if file.startswith(HARNESS_FOLDER) or not source_info_util.is_user_filename(file):
        return None
    frame = source_info_util.raw_frame_to_frame(code, offset)
    return Frame(frame.function_name, file, frame.start_line), frame.start_column


class ProgramSources:
    def __init__(self, jaxpr: Any, recorded: Iterable[Metadata]) -> None:
        """`jaxpr` is None for a program compiled ahead of time, whose lines therefore stay unknown."""
        self._equations: dict[str, list[_Equation]] = defaultdict(list)
        frames = {each.frame for each in recorded if each.frame.file}
        if jaxpr is None:
            self.frames = {each._replace(line=0) for each in frames if each.function}
        else:
            self._add(jaxpr.jaxpr, [])
            self.frames = {at for group in self._equations.values() for each in group for at in each.stack}
        lines = {(each.file, each.line) for each in self.frames}
        functions = {each.function for each in self.frames} | {""}
        self._has_current_lines = all(
            (each.file, each.line) in lines for each in frames if each.function in functions
        )

    def _add(self, jaxpr: Any, outer: list[tuple[Frame, int]]) -> None:
        for equation in jaxpr.eqns:
            places = outer + _places_of(equation.source_info.traceback)
            stack, column = tuple(frame for frame, _ in places), places[-1][1] if places else 0
            elements = next((getattr(each.aval, "size", 0) for each in equation.outvars), 0)
            name = "while" if equation.primitive.name == "scan" else equation.primitive.name
            self._equations[name].append(
                _Equation(stack, column, str(equation.source_info.name_stack), elements)
            )
            for inner in core.jaxprs_in_params(equation.params):
                self._add(inner, places)

    def stack_of(self, metadata: Metadata) -> Stack:
        if not self._equations:
            return (metadata.frame._replace(line=0),) if metadata.frame.function else ()
        fitting = self._equations.get(metadata.op_name.partition("[")[0].rpartition("/")[2], [])
        if not metadata.frame.file:  # XLA may have made it from another kind of operation
            fitting = [each for each in fitting if each.elements == metadata.elements]
        tests: list[Callable[[_Equation], bool]] = [
            lambda each: each.stack[-1].function == metadata.frame.function,
            lambda each: self._has_current_lines and each.stack[-1].line == metadata.frame.line,
            lambda each: each.column == metadata.column,
            lambda each: bool(each.scope) and f"{each.scope}/" in metadata.op_name,
            lambda each: each.elements == metadata.elements,
        ]
        for fits in tests:
            fitting = [each for each in fitting if each.stack and fits(each)] or fitting
        return _common_frames([*{each.stack: None for each in fitting}]) or self._whole_program

    @cached_property
    def _whole_program(self) -> Stack:
        """Where an instruction lies that XLA has added."""
        stacks = {each.stack: None for group in self._equations.values() for each in group if each.stack}
        return _common_frames([*stacks])


def _common_frames(stacks: Sequence[Stack]) -> Stack:
    """The frames that all the stacks have. One in which they share only the function has no line."""
    common = []
    for frame in stacks[0] if stacks else ():
        if all(frame in stack for stack in stacks):
            common.append(frame)
        elif all(any(each[:2] == frame[:2] for each in stack) for stack in stacks):
            common.append(frame._replace(line=0))
    return tuple(common)
