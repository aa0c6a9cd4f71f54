"""Vector intrinsics that `_simd` lacks: rounding, 32-bit integer sums, and transposing."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kernelzoo._simd import REGISTER_BYTES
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


@intrinsic
def transpose(
    typing: Any, array: Any, source: Any, source_stride: Any, target: Any, target_stride: Any
) -> Any:
    """Copy a square, as wide as a register, to its transpose elsewhere in the array."""
    order = REGISTER_BYTES * 8 // array.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        register = ir.VectorType(data.type.pointee, order)

        def row(start: Any, stride: Any, index: int) -> Any:
            position = builder.add(start, builder.mul(stride, stride.type(index)))
            return builder.bitcast(builder.gep(data, [position]), register.as_pointer())

        rows = [builder.load(row(args[1], args[2], index), align=1) for index in range(order)]
        half = order // 2
        zips = [
            Lanes(builder, order).integers([first + lane // 2 + lane % 2 * order for lane in range(order)])
            for first in (0, half)
        ]
        for _ in range(order.bit_length() - 1):  # so many perfect shuffles are a transposition
            rows = [
                builder.shuffle_vector(rows[i], rows[i + half], lanes) for i in range(half) for lanes in zips
            ]
        for index, values in enumerate(rows):
            builder.store(values, row(args[3], args[4], index), align=1)

    return types.none(array, *[types.int64] * 4), emit
