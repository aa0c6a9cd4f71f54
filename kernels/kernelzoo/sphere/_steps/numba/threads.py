"""One `prange` loop that serves every step.

Numba compiles a function again for each layer of a parallel loop around it, which would triple this family's
compile time. So a step is a C callback, `work(thread, frame)`, and the loop knows only its address. The
frame holds the step's arguments, and `arguments_of(frame)` gives them back as a tuple.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import cfunc, njit, prange, typeof, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from kernelzoo.device import Array, Launch

Frame = Any
Work = Callable[[int, Frame], None]


def in_parallel(work: Work, threads: int, *arguments: Any) -> Launch:
    """The arguments are arrays, numbers and tuples of them. `work` may not allocate."""
    layout, context = typeof(arguments), cpu_target.target_context
    address = _compiled(work, layout).address
    frame = np.empty(context.get_abi_sizeof(context.get_data_type(layout)), np.uint8)
    _fill(frame, arguments)

    def launch(_arrays: object = arguments) -> None:  # a frame does not keep its arrays alive
        _spread(address, threads, frame.ctypes.data)

    return launch


@intrinsic
def arguments_of(typing: Any, frame: Any) -> Any:
    return frame.dtype(frame), lambda context, builder, _, args: context.unpack_value(
        builder, frame.dtype, args[0]
    )


@cache
def _compiled(work: Work, layout: Any) -> Any:
    signature = types.void(types.intp, types.CPointer(layout))
    return cfunc(signature, cache=True, error_model="numpy", _nrt=False)(work)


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
def _spread(address: int, threads: int, frame: int) -> None:
    for thread in prange(threads):
        _call(address, thread, frame)


@intrinsic
def _call(typing: Any, address: Any, thread: Any, frame: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.inttoptr(args[2], ir.IntType(8).as_pointer())
        callback = ir.FunctionType(ir.VoidType(), [args[1].type, pointer.type])
        builder.call(builder.inttoptr(args[0], callback.as_pointer()), [args[1], pointer])

    return types.none(types.intp, types.intp, types.intp), emit
