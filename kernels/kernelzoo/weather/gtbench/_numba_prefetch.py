"""A software prefetch for streams from memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def prefetch(typing: Any, array: Any, start: Any) -> Any:
    """Start fetching a line into the second-level cache, which can wait for more lines than the first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        for_reading, to_second_level, as_data = map(ir.IntType(32), (0, 2, 1))
        operands = [builder.bitcast(address, cgutils.voidptr_t), for_reading, to_second_level, as_data]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands)

    return types.none(array, types.intp), emit
