"""Finding a lazy iterator that a benchmark gets from a call and never runs, in any Python of asv's.

`sys.settrace` sees neither a generator that never starts, nor what a call leaves on Python's stack. But that
result is in the garbage collector's youngest generation, and nothing else refers to it.
"""

from __future__ import annotations

import dis
import gc
import inspect
import io
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from pathlib import Path
from types import AsyncGeneratorType, CodeType, CoroutineType, FrameType, GeneratorType
from typing import Any

_MOST_EVENTS = 200_000  # in the suite's own code, so that a long loop there stays quick
_MOST_CANDIDATES = 8  # each may cost a walk through all objects
_CAN_WATCH = sys.implementation.name == "cpython" and sys.hexversion >= 0x03080000


def is_lazy_iterator(value: object) -> bool:
    return _is_lazy_class(type(value))


def _is_lazy_class(kind: type) -> bool:
    """Whether iterating does deferred work. Files, cursors and containers' iterators do not count."""
    if kind in (map, filter, zip, enumerate) or issubclass(kind, (Generator, Coroutine, AsyncIterator)):
        return True
    step = getattr(kind, "__next__", None)
    is_in_python = inspect.isfunction(step) and not issubclass(kind, io.IOBase)
    return is_in_python or (step is not None and kind.__module__ == "itertools")


class IteratorWatch:
    def __init__(self, folder: str, function: Any, unused: list[str]) -> None:
        """Traces the code in `folder` and in the function's own file, and appends findings to `unused`."""
        self.unused = unused
        code = getattr(inspect.unwrap(function), "__code__", None)
        self._places = (folder, f"{Path(folder).resolve()}/", *([code.co_filename] if code else []))
        self._code: dict[CodeType, dict[int, dis.Instruction]] = {}
        self._seen: set[tuple[CodeType, int]] = set()
        self._events = 0
        self._unstarted: list[tuple[Any, str]] = []  # each with its description
        self._stored: list[tuple[str, CodeType | None, str]] = []  # a name, its function, and a description
        self._dropped: list[str] = []
        self._passed_on: list[tuple[Any, str]] = []

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            tracer, collects = sys.gettrace(), gc.isenabled()
            gc.disable()
            sys._getframe().f_trace_opcodes = True  # Python 3.12 must see this before a tracer is set
            sys.settrace(self._enter)
            try:
                result = function(*arguments)
            finally:
                sys.settrace(tracer)
                (gc.enable if collects else gc.disable)()
            self.unused += self._unused()
            return result

        return call if _CAN_WATCH else function

    def _enter(self, frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        if self._events > _MOST_EVENTS or not code.co_filename.startswith(self._places):
            return None
        if code not in self._code:
            self._code[code] = _instructions_of(code)
        calling: list[int] = []  # the line of the call that this frame is in

        def step(frame: FrameType, event: str, _: object) -> Any:
            self._events += 1
            if event == "line":  # only a line's first run is traced by opcode
                frame.f_trace_opcodes = bool(calling) or (code, frame.f_lasti) not in self._seen
                frame.f_trace_lines = frame.f_trace_opcodes or self._events <= _MOST_EVENTS
            elif event == "opcode" and frame.f_lasti in self._code[code]:
                now = self._code[code][frame.f_lasti]
                if calling and now.opname != "GET_ITER":
                    self._look_at_the_result(frame, now, calling[0])
                calling.clear()
                if now.opname.startswith("CALL") and (code, frame.f_lasti) not in self._seen:
                    calling.append(frame.f_lineno)
                    gc.collect(0)
                self._seen.add((code, frame.f_lasti))
            return step

        frame.f_trace, frame.f_trace_opcodes = step, True
        return step

    def _look_at_the_result(self, frame: FrameType, after: dis.Instruction, line: int) -> None:
        code, result = frame.f_code, _new_lazy_result(frame)
        if result is None or (inspect.isgenerator(result) and result.gi_code in code.co_consts):
            return  # a generator expression of the suite's own is an argument
        text = f"the {type(result).__name__} made at {Path(code.co_filename).name}:{line}"
        if inspect.isgenerator(result) or inspect.iscoroutine(result):
            if _is_unstarted(result):
                self._unstarted.append((result, text))
        elif type(result).__module__ in ("builtins", "itertools") and hasattr(result, "__next__"):
            self._passed_on.append((result, text))
        elif after.opname == "POP_TOP":
            self._dropped.append(text)
        elif after.opname.startswith("STORE"):
            self._stored.append((_names_of(after)[0], code if "FAST" in after.opname else None, text))
        elif after.opname.startswith("LOAD_FAST"):  # as in `self.result = ...`
            then = next(each for each in self._code[code].values() if each.offset > after.offset)
            if then.opname == "STORE_ATTR":
                self._stored.append((then.argval, None, text))

    def _unused(self) -> list[str]:
        def is_loaded(name: str, owner: CodeType | None) -> bool:
            instructions = (
                each for code in ([owner] if owner else self._code) for each in self._code[code].values()
            )
            return any("LOAD" in each.opname and name in _names_of(each) for each in instructions)

        unstarted = [text for each, text in self._unstarted if _is_unstarted(each)]
        unread = [text for name, owner, text in self._stored if not is_loaded(name, owner)]
        unfinished = [text for each, text in self._passed_on if _has_more(each)]
        return self._dropped + unstarted + unread + unfinished


def _has_more(iterator: Any) -> bool:
    """Whether the iterator has another item. A `map` and its like do not tell whether they have started."""
    try:
        next(iterator)
    except Exception:
        return False
    return True


def _new_lazy_result(frame: FrameType) -> Any:
    young = gc.get_objects(0)
    kinds = set(filter(_is_lazy_class, set(map(type, young))))
    candidates = [each for each in young if type(each) in kinds] if kinds else []
    del young, candidates[:-_MOST_CANDIDATES]
    while candidates:
        if _is_the_result(candidates, frame):
            return candidates[-1]
        candidates.pop()
    return None


def _is_the_result(candidates: list[Any], frame: FrameType) -> bool:
    """Whether the last candidate is held only by the frame's stack, directly or through a tuple."""
    alone = [object()]
    if sys.getrefcount(candidates[-1]) != sys.getrefcount(alone[-1]) + 1:
        return False
    holders = gc.get_referrers(candidates[-1])
    holders = [each for each in holders if each is not candidates and _frame_of(each) is not frame]
    return not holders or (type(holders[-1]) is tuple and _is_the_result(holders, frame))


def _frame_of(value: Any) -> object:
    names = {GeneratorType: "gi_frame", CoroutineType: "cr_frame", AsyncGeneratorType: "ag_frame"}
    return getattr(value, names[type(value)]) if type(value) in names else value


def _is_unstarted(value: Any) -> bool:
    state = inspect.getgeneratorstate if inspect.isgenerator(value) else inspect.getcoroutinestate
    return state(value) in (inspect.GEN_CREATED, inspect.CORO_CREATED)


def _instructions_of(code: CodeType) -> dict[int, dis.Instruction]:
    """The instructions by offset. One with EXTENDED_ARG is at its prefix's offset, as a tracer sees it."""
    instructions, offsets = {}, []
    for each in dis.get_instructions(code):
        offsets.append(each.offset)
        if each.opname != "EXTENDED_ARG":
            instructions[offsets[0]] = each
            offsets.clear()
    return instructions


def _names_of(instruction: dis.Instruction) -> tuple[Any, ...]:
    """The names that an instruction uses. There may be two, since Python 3.13 fuses instructions."""
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
