"""A software prefetch for streams from memory."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from kernelzoo._simd import emit_prefetch


@intrinsic
def prefetch(typing: Any, array: Any, start: Any) -> Any:
    """Start fetching a line into the second-level cache, which can wait for more lines than the first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        emit_prefetch(builder, address, level=2)

    return types.none(array, types.intp), emit
