"""Recording what one call of a plain benchmark returns, and what its own calls into the project give."""

import copy
import ctypes
import inspect
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import partial
from itertools import islice
from numbers import Integral, Number
from types import FrameType, SimpleNamespace
from typing import Any

from kernelwatch.model.results import OPAQUE, OperandSizes, Origin, ReducedResult, ValuePart, ValueParts
from kernelwatch.worker.results.perturbation import Perturber, floating_inputs, operands_in
from kernelwatch.worker.results.reduction import Reducer
from kernelwatch.worker.results.repeatability import Seeder, generators_digest
from kernelwatch.worker.sources.plain.call_sites import CallSite, Instrumenter
from kernelwatch.worker.sources.plain.project_code import (
    ProjectCode,
    is_introspection,
    receiver_of,
    writes_through_pointers,
)

_CALLS_IN_A_ROW, _SPACING = 1000, 1.05  # of one site; after those, ever fewer are watched
_LAST_WATCHED = 50_000  # the hook costs a quarter of a microsecond
_OBJECTS_SEARCHED, _OBJECTS_SEARCHED_AGAIN = 5000, 50  # for inputs, at a site's first call and at later ones
_MOST_KEPT = 16  # results of later calls that are kept alive until the benchmark ends
_MOST_YIELDED, _MOST_YIELDED_BYTES = 2**16, 2**25
_PARTS_OF_AN_ARGUMENT = 1000
_OF_AN_ARGUMENT, _OF_A_FURTHER_ARGUMENT = 2**21, 2**14  # elements, until the arguments take so many bytes:
_MOST_ARGUMENT_BYTES = 2**25
SCRATCH_NAME = re.compile(r"(^|[._])(scratch\w*|work(space|_?buf\w*)?|tmp\w*|temp_?buf\w*)\d*$")
_OUTPUT_NAME = re.compile(r"(^|[._])(out|outputs?|dst|dest|results?)(\d*$|_)")


class _Argument:
    """Something that a call may write to. It is made before that call, and keeps digests, not copies."""

    def __init__(self, name: str, value: object, elements: int) -> None:
        self.name, self._value, self._elements = name, value, elements
        reducer = Reducer(_PARTS_OF_AN_ARGUMENT, elements)
        self._before = _digests(reducer.reduce(value, may_run_code=False))
        self.needs_code = reducer.needs_code
        self._storage = self._storage_now() if self.needs_code else {}

    def parts(self, may_run_code: bool) -> tuple[ValueParts, frozenset[str]]:
        """Its parts now, and those that are as before. Properties count only if its storage has changed."""
        may_run_code = may_run_code and self.needs_code and self._storage_now() != self._storage
        parts = Reducer(_PARTS_OF_AN_ARGUMENT, self._elements).reduce(self._value, may_run_code)
        return parts, frozenset(
            path for path, now in _digests(parts).items() if self._before.get(path) == now
        )

    def _storage_now(self) -> dict[str, int]:
        reducer = Reducer(_PARTS_OF_AN_ARGUMENT, self._elements, shows_storage=True)
        return _digests(reducer.reduce(self._value, may_run_code=False))


class CallRecorder:
    def __init__(self, suite_folders: tuple[str, ...], seeder: Seeder, perturber: Perturber | None) -> None:
        self.project, self._seeder, self._perturber = ProjectCode(suite_folders), seeder, perturber
        self._instrumenter = Instrumenter(self._callee_at, suite_folders)
        self._sites, self._thread = self._instrumenter.sites, threading.get_ident()
        self._results: dict[Origin, ReducedResult] = {}
        self._at_the_end: list[Callable[[], None]] = []
        self._operands, self._is_in_project, self._kept = OperandSizes(), False, 0
        self._argument_bytes = 0
        # Each has a budget of its own, so that a long loop takes nothing from the calls after it.
        self._of_first_calls, self._of_later_calls = Reducer(), Reducer(elements=2**20)

    def record(self, function: Any, call: Callable[[], Any], drains: bool) -> dict[Origin, ReducedResult]:
        """Makes `call`, which runs the benchmark's `function`."""
        function = inspect.unwrap(getattr(function, "__func__", function))
        self._instrument(function)
        before, returned = generators_digest(), ReducedResult()
        try:
            value = call()
            if drains and is_plain_iterator(value):
                deque(islice(self._passing_on(value, returned), _MOST_YIELDED + 1), maxlen=0)
            elif value is not None:
                returned.parts = Reducer().reduce(value)
        finally:
            self._instrumenter.restore()
        returned.operands, returned.generators = self._operands, (before, generators_digest())
        self._is_in_project = True
        for finish in self._at_the_end:
            finish()
        returned.parts = returned.parts or {"": ValuePart("none")}
        code = getattr(function, "__code__", None)
        place = f" at {code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}" if code else ""
        return {Origin(f"what the benchmark{place} returns", is_returned=True): returned, **self._results}

    def record_given(
        self,
        callee: Any,
        arguments: Sequence[Any],
        named: Mapping[str, Any],
        inputs: Mapping[str, Any],
        unnamed: Mapping[str, Any],
    ) -> dict[Origin, ReducedResult]:
        """Makes a call that a benchmark has handed to a timer.

        `inputs` are what it names. It may also write to `unnamed`, which make no input scratch space.
        """
        site = CallSite("the timed call", "", 0, [], calls=1)
        holders = [callee, receiver_of(callee)]
        floats = list(floating_inputs([*inputs.values(), *unnamed.values(), *holders], _OBJECTS_SEARCHED))
        self._operands = operands_in(floats)
        if self._perturber:
            self._perturber.move_in_place(floats)
            arguments = tuple(map(self._perturber.substitute, arguments))
            named = {name: self._perturber.substitute(each) for name, each in named.items()}
        watched = [
            _Argument(name, each, _OF_AN_ARGUMENT) for name, each in {**_writable(inputs), **unnamed}.items()
        ]
        function = getattr(callee, "__func__", callee)
        self._seeder.seeds_new_generators = is_the_suites = self.project.is_the_suites(function)
        given = ReducedResult(operands=self._operands, generators=(generators_digest(), 0))
        gave_a_value = False

        def call() -> Any:
            nonlocal gave_a_value
            value = callee(*arguments, **named)
            for each in (each for each in watched if may_hold_the_result(each.name, value)):
                self._record_argument(site, each, given)
            gave_a_value = value is not None and not is_a_launch(value)
            return value if gave_a_value else None

        (_, returned), *others = self.record(function if is_the_suites else None, call, True).items()
        results = {Origin(f"the result of {site}", is_returned=True): returned}
        for origin, result in others:
            # Without a line's number, since an edited script is also compared with its earlier self.
            text, is_beside_it = re.sub(r":\d+$", "", origin.text), origin.text.endswith(str(site))
            results[Origin(text, origin.column, gave_a_value and is_beside_it)] = result
        return results

    def _instrument(self, function: Any) -> None:
        with suppress(Exception):  # its source may be gone; what it returns is still compared
            self._instrumenter.instrument(function)

    def _callee_at(self, position: int, callee: Any) -> Any:
        """The hook. It runs for every call in a loop, so the way out comes first."""
        site = self._sites[position]
        if self._is_in_project:  # a callback: how often it is called is the project's affair
            return callee
        site.calls += 1
        if site.calls < site.next_watched or threading.get_ident() != self._thread:
            return callee
        site.next_watched = site.calls + 1 if site.calls < _CALLS_IN_A_ROW else int(site.calls * _SPACING)
        if site.calls > _LAST_WATCHED:
            self._instrumenter.unhook(position)
        function = callee.func if type(callee) is partial else callee
        function = getattr(function, "__func__", function)
        if self.project.is_the_suites(function):
            self._instrument(function)
            return callee
        if is_introspection(callee):
            return callee
        return partial(self._call, site, site.calls, callee)

    def _call(self, site: CallSite, count: int, callee: Any, /, *arguments: Any, **named: Any) -> Any:
        given = [*arguments, *named.values()]
        if not (self.project.is_called_by(callee) or any(map(self.project.owns, given))):
            return callee(*arguments, **named)
        reachable = _reachable(site, callee, arguments, named, sys._getframe(1))
        searched = _OBJECTS_SEARCHED if count == 1 else _OBJECTS_SEARCHED_AGAIN
        holders = [callee] if self.project.may_hold_inputs(callee) else []
        inputs = list(floating_inputs([*reachable.values(), *given, *holders], searched))
        result = ReducedResult(operands=operands_in(inputs))
        self._operands = self._operands.joined(result.operands)
        if self._perturber:
            self._perturber.move_in_place(inputs)
            arguments = tuple(map(self._perturber.substitute, arguments))
            named = {name: self._perturber.substitute(each) for name, each in named.items()}
        elements = _OF_AN_ARGUMENT if self._argument_bytes < _MOST_ARGUMENT_BYTES else _OF_A_FURTHER_ARGUMENT
        watched = [_Argument(name, each, elements) for name, each in reachable.items() if count == 1]
        generators = generators_digest()
        self._is_in_project, self._seeder.seeds_new_generators = True, False
        try:
            value = callee(*arguments, **named)
        finally:
            self._is_in_project, self._seeder.seeds_new_generators = False, True
        result.generators = generators, generators_digest()

        for each in watched:
            if may_hold_the_result(each.name, value):
                self._record_argument(site, each, result)
        # A C function that returns nothing seems to return an int, unless its `restype` is set.
        is_arbitrary = site.writes and getattr(callee, "restype", None) is ctypes.c_int
        if is_arbitrary or is_a_launch(value) or "version" in str(getattr(callee, "__name__", "")).lower():
            return value
        which = f"call {count} of " if count > 1 else ""
        self._results[Origin(f"the result of {which}{site}", site.column)] = result
        if callee is iter or is_plain_iterator(value):
            return self._passing_on(value, result)
        if inspect.iscoroutine(value):
            return self._awaiting(value, result, count)
        self._record_value(value, result, count)
        return value

    def _record_value(self, value: object, result: ReducedResult, count: int) -> None:
        reducer = self._of_first_calls if count == 1 else self._of_later_calls
        if count > 1 and reducer.is_spent:
            return
        result.parts = reducer.reduce(value, may_run_code=False)
        if reducer.needs_code and (count == 1 or self._kept < _MOST_KEPT):  # a property may change its object
            self._kept += count > 1
            self._at_the_end.append(lambda: result.parts.update(self._of_first_calls.reduce(value)))
        elif count > 1:  # the first call has counted what cannot be read
            result.parts = {path: each for path, each in result.parts.items() if each != OPAQUE}

    def _record_argument(self, site: CallSite, argument: _Argument, call: ReducedResult) -> None:
        def record(when: str, may_run_code: bool) -> None:
            parts, unwritten = argument.parts(may_run_code)
            site.writes |= len(unwritten) < len(parts)
            self._argument_bytes += sum(len(each.data) for each in parts.values())
            origin = Origin(f"`{argument.name}` after {when}{site}", site.column)
            generators = call.generators[0], generators_digest()
            self._results[origin] = replace(call, parts=parts, unwritten=unwritten, generators=generators)

        def record_again() -> None:
            if site.calls > 1 or argument.needs_code:
                record("the last call of " if site.calls > 1 else "", may_run_code=True)

        record("", may_run_code=False)
        self._at_the_end.append(record_again)

    def _passing_on(self, iterator: Iterator[Any], result: ReducedResult) -> Iterator[Any]:
        """Yields the iterator's items, and records the first of them. It takes none that is not asked for."""
        seen = SimpleNamespace(items=[], count=0, has_ended=False)

        def items() -> Iterator[Any]:
            size = 0
            for item in iterator:
                seen.count += 1
                if seen.count <= _MOST_YIELDED and size <= _MOST_YIELDED_BYTES:
                    size += getattr(item, "nbytes", 0) or sys.getsizeof(item)
                    is_reused = isinstance(item, list | dict | set) or hasattr(item, "__array_interface__")
                    seen.items.append(copy.copy(item) if is_reused else item)
                yield item
            seen.has_ended = True

        def finish() -> None:
            if seen.has_ended and seen.count == len(seen.items):
                result.parts = self._of_first_calls.reduce(seen.items)
            elif seen.items:
                first = 2 ** (len(seen.items).bit_length() - 1)  # likely the same on both sides
                parts = self._of_first_calls.reduce(seen.items[:first])
                result.parts = {"": ValuePart("object")} | {
                    f"[:{first}]{path}": each for path, each in parts.items()
                }
                if seen.has_ended:
                    result.parts[" (its length)"] = Reducer().reduce(seen.count)[""]

        result.parts = {"": OPAQUE}
        if self._of_later_calls.is_spent or self._kept >= _MOST_KEPT + len(self._sites):
            return iterator
        self._kept += 1
        self._at_the_end.append(finish)
        return items()

    async def _awaiting(self, coroutine: Any, result: ReducedResult, count: int) -> Any:
        self._record_value(value := await coroutine, result, count)
        return value


def _reachable(
    site: CallSite, callee: Any, arguments: tuple[Any, ...], named: dict[str, Any], caller: FrameType
) -> dict[str, Any]:
    """What a call may write to, by the name that it has in the benchmark."""
    if writes_through_pointers(callee):
        values = dict(caller.f_locals)
        values |= {
            f"self.{name}": each for name, each in getattr(values.pop("self", 0), "__dict__", {}).items()
        }
    else:
        values = dict(zip(site.arguments, arguments, strict=False)) | named
        if (owner := receiver_of(callee)) is not None:
            values[site.source.partition(f".{getattr(callee, '__name__', '')}(")[0]] = owner
    return _writable(values)


def _writable(values: Mapping[str, Any]) -> dict[str, Any]:
    writable = {
        name: each
        for name, each in values.items()
        if not (each is None or isinstance(each, Number | str | bytes) or inspect.isroutine(each))
    }
    # A call's only array is no scratch space, whatever it is called.
    return {name: each for name, each in writable.items() if not SCRATCH_NAME.search(name)} or writable


def _digests(parts: ValueParts) -> dict[str, int]:
    return {path: hash(part) for path, part in parts.items()}


def is_plain_iterator(value: object) -> bool:
    """Whether it can do nothing but iterate, so that a generator can take its place."""
    return hasattr(type(value), "__next__") and type(value).__module__ in ("builtins", "itertools")


def may_hold_the_result(argument: str, returned: object) -> bool:
    """Beside a real result, what a call leaves in an argument may be scratch."""
    return _is_a_status(returned) or bool(_OUTPUT_NAME.search(argument))


def _is_a_status(value: object) -> bool:
    """Whether a call that returns this has probably put its result elsewhere."""
    return value is None or isinstance(value, Integral | Enum) or is_a_launch(value)


def is_a_launch(value: object) -> bool:
    """Whether it is the handle or the event that launching a device's kernel returns."""
    return type(value).__name__ in ("CompiledKernel", "Event")
