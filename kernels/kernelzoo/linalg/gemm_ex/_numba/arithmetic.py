"""Vector intrinsics that `_simd` lacks: rounding, and 32-bit integer sums."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from kernelzoo.linalg.gemm_ex._numba.conversions import Lanes


@intrinsic
def rint(typing: Any, x: Any) -> Any:
    return x(x), lambda context, builder, signature, args: Lanes(builder, x.lanes).rint(*args)


@intrinsic
def rounded_product(typing: Any, x: Any, y: Any) -> Any:
    """Never fused with a sum, so that what is rounded further is the same on every processor."""
    return x(x, y), lambda context, builder, signature, args: builder.fmul(*args)


def _for_float32(emit: Any, x: Any) -> Any:
    """Only float32 arithmetic gets to these, but the code around them also compiles for float64."""

    def guarded(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, Lanes(builder, x.lanes), *args) if x.element == types.float32 else args[0]

    return guarded


@intrinsic
def to_bfloat16(typing: Any, x: Any) -> Any:
    """The nearest, ties to even, by Veltkamp's splitting. |x| is below 1e33."""

    def emit(builder: Any, lanes: Lanes, x: Any) -> Any:
        large = builder.fmul(x, lanes.float(2.0**16 + 1))
        return builder.fsub(large, builder.fsub(large, x))

    return x(x), _for_float32(emit, x)


# Integer sums are kept as the bits of float32 vectors, and wrap.


@intrinsic
def add_whole(typing: Any, sums: Any, x: Any) -> Any:
    """Add floats that are whole numbers to integer sums."""

    def emit(builder: Any, lanes: Lanes, sums: Any, x: Any) -> Any:
        total = builder.add(builder.bitcast(sums, lanes.integers), builder.fptosi(x, lanes.integers))
        return builder.bitcast(total, lanes.floats)

    return x(sums, x), _for_float32(emit, x)


@intrinsic
def whole_to_float(typing: Any, sums: Any) -> Any:
    def emit(builder: Any, lanes: Lanes, sums: Any) -> Any:
        return builder.sitofp(builder.bitcast(sums, lanes.integers), lanes.floats)

    return sums(sums), _for_float32(emit, sums)


@intrinsic
def combine_whole(typing: Any, x: Any, alpha: Any, y: Any, beta: Any) -> Any:
    """x * alpha + y * beta, of integer sums."""

    def emit(builder: Any, lanes: Lanes, x: Any, alpha: Any, y: Any, beta: Any) -> Any:
        def times(sums: Any, factor: Any) -> Any:
            first = builder.insert_element(lanes.integer(0), factor, factor.type(0))
            repeated = builder.shuffle_vector(first, first, lanes.integer(0))
            return builder.mul(builder.bitcast(sums, lanes.integers), repeated)

        return builder.bitcast(builder.add(times(x, alpha), times(y, beta)), lanes.floats)

    return x(x, types.int32, y, types.int32), _for_float32(emit, x)
