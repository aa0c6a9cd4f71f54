"""Compiled functions that call each other by address, and one `prange` loop that runs any of them.

Numba optimises a function again inside each of its callers, and for each layer of a parallel loop around it.
A C callback is compiled once, since its callers know only its address. It takes some integers and then a
*frame*, which holds its other arguments. `arguments_of(frame)` gives those back as a tuple.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import cfunc, njit, prange, threading_layer, typeof, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from kernelzoo.device import Array, Launch

Frame = Any
Work = Callable[..., None]


class Bound(NamedTuple):
    function: int
    frame: int
    memory: object  # what the addresses point into


def bind(work: Work, *arguments: Any) -> Bound:
    """The arguments are arrays, numbers and tuples of them. `work` may not allocate."""
    layout, context = typeof(arguments), cpu_target.target_context
    frame = np.empty(context.get_abi_sizeof(context.get_data_type(layout)), np.uint8)
    _fill(frame, _unnamed(arguments))
    return Bound(compiled(work, layout).address, frame.ctypes.data, (frame, arguments))


def in_parallel(work: Work, threads: int, *arguments: Any) -> Launch:
    """Launch `work(thread, frame)` in each thread."""
    bound = bind(work, *arguments)
    return lambda: _spread(bound.function, threads, bound.frame, _has_threads)


def _after_fork() -> None:
    """GNU OpenMP ends a child whose parent has started it, so such a child takes the shares in turn."""
    global _has_threads
    with suppress(ValueError):  # no layer has started
        _has_threads = threading_layer() != "omp"


_has_threads = True
os.register_at_fork(after_in_child=_after_fork)


@cache
def compiled(work: Work, layout: Any) -> Any:
    integers = [types.int64] * (work.__code__.co_argcount - 1)
    signature = types.void(*integers, types.CPointer(layout))
    return cfunc(signature, cache=True, error_model="numpy", _nrt=False)(work)


@intrinsic
def arguments_of(typing: Any, frame: Any) -> Any:
    return frame.dtype(frame), lambda context, builder, _, args: context.unpack_value(
        builder, frame.dtype, args[0]
    )


@intrinsic
def call(typing: Any, function: Any, integers: Any) -> Any:
    """Call the callback at an address with a tuple of integers, the last of which is its frame's address."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_call(builder, args[0], cgutils.unpack_tuple(builder, args[1]))

    return types.none(types.int64, types.UniTuple(types.int64, len(integers))), emit


def emit_call(builder: Any, function: Any, values: list[Any]) -> None:
    callback = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.inttoptr(function, callback.as_pointer()), values)


def _unnamed(value: Any) -> Any:
    """All families share the cache of `_fill`, which would import each class that it has ever been given."""
    return tuple(map(_unnamed, value)) if isinstance(value, tuple) else value


@njit(cache=True)
def _fill(frame: Array, arguments: Any) -> None:
    _write(frame.ctypes.data, arguments)


@intrinsic
def _write(typing: Any, address: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.inttoptr(args[0], context.get_data_type(value).as_pointer())
        context.pack_value(builder, value, args[1], pointer)

    return types.none(address, value), emit


@njit(parallel=True, cache=True)
def _spread(function: int, threads: int, frame: int, has_threads: bool) -> None:
    if threads == 1 or not has_threads:
        for thread in range(threads):
            call(function, (thread, frame))
    else:
        for thread in prange(threads):
            call(function, (np.int64(thread), frame))
