"""Intrinsics that move vectors between memory of any `Format` and the type of the arithmetic.

Memory is given by address, and its format at run time, so that no format needs a compilation of its own.
"""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernelzoo._simd import REGISTER_BYTES, Vector, emit_prefetch
from kernelzoo._tile import ROW
from kernelzoo.linalg.gemm_ex._formats import Format

_BYTE, _INT32, _INT64, _FLOAT = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType()
_RESULTS = (Format.int8, Format.uint8, Format.int32, Format.bfloat16, Format.float16, Format.float32)


class Lanes:
    """An IR builder's shorthand for vectors of one length."""

    def __init__(self, builder: Any, count: int) -> None:
        self.builder, self.count = builder, count
        self.floats, self.integers = self.of(_FLOAT), self.of(_INT32)

    def of(self, element: Any) -> Any:
        return ir.VectorType(element, self.count)

    def integer(self, value: int) -> Any:
        return self.integers([value] * self.count)

    def float(self, value: float) -> Any:
        return self.floats([value] * self.count)

    def rint(self, x: Any) -> Any:
        name = f"llvm.rint.v{self.count}f{32 if x.type.element == _FLOAT else 64}"
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(x.type, [x.type]), name
        )
        return self.builder.call(function, [x])

    def rounded_off(self, bits: Any, dropped: int) -> Any:
        """Adds what rounds to nearest, ties to even, once so many low bits are dropped."""
        b = self.builder
        odd = b.and_(b.lshr(bits, self.integer(dropped)), self.integer(1))
        return b.add(b.add(bits, self.integer(2 ** (dropped - 1) - 1)), odd)

    def decode(self, pointer: Any, stored_as: Format, real: Any) -> Any:
        b = self.builder

        def load(vector: Any) -> Any:
            return b.load(b.bitcast(pointer, vector.as_pointer()), align=1)

        if stored_as.bits == 4:
            each = min(8, self.count)  # elements in a word
            words = load(ir.VectorType(ir.IntType(4 * each), self.count // each))
            words = b.shuffle_vector(words, words, self.integers([i // each for i in range(self.count)]))
            shifts = self.integers([28 - i % each * 4 for i in range(self.count)])
            on_top = b.shl(b.zext(words, self.integers), shifts)
            return b.sitofp((b.ashr if stored_as == Format.int4 else b.lshr)(on_top, self.integer(28)), real)
        bits = load(self.of(ir.IntType(stored_as.bits)))
        if stored_as.is_integer:
            return (b.uitofp if stored_as.name.startswith("u") else b.sitofp)(bits, real)
        if stored_as == Format.float64:
            return b.fptrunc(b.bitcast(bits, self.of(ir.DoubleType())), real)
        if stored_as == Format.bfloat16:
            bits = b.shl(b.zext(bits, self.integers), self.integer(16))
        elif stored_as == Format.float16:
            bits = self._from_half(b.zext(bits, self.integers))
        return b.fpext(b.bitcast(bits, self.floats), real)

    def encode(self, x: Any, stored_as: Format) -> Any:
        """From float32: to nearest, ties to even. Integers saturate."""
        b = self.builder
        bits, narrow = b.bitcast(x, self.integers), self.of(ir.IntType(stored_as.bits))
        if stored_as.is_integer:
            low = 0 if stored_as == Format.uint8 else -(2 ** (stored_as.bits - 1))
            high = low + 2**stored_as.bits - 1
            whole = b.fptosi(self.rint(x), self.integers)
            whole = b.select(b.fcmp_ordered(">", x, self.float(low)), whole, self.integer(low))
            bits = b.select(b.fcmp_ordered(">=", x, self.float(high)), self.integer(high), whole)
        elif stored_as == Format.bfloat16:
            rounded = b.lshr(self.rounded_off(bits, 16), self.integer(16))
            bits = b.select(b.fcmp_unordered("uno", x, x), self.integer(0x7FC0), rounded)
        elif stored_as == Format.float16:
            bits = self._to_half(bits)
        return b.trunc(bits, narrow)

    # Not every processor converts halves, and for those LLVM would call a library that Numba does not link.

    def _from_half(self, half: Any) -> Any:
        b = self.builder
        size = b.shl(b.and_(half, self.integer(0x7FFF)), self.integer(13))
        scaled = b.bitcast(b.fmul(b.bitcast(size, self.floats), self.float(2.0**112)), self.integers)
        is_finite = b.icmp_signed("<", size, self.integer(0x7C00 << 13))
        size = b.select(is_finite, scaled, b.or_(size, self.integer(0x7F800000)))
        return b.or_(size, b.shl(b.and_(half, self.integer(0x8000)), self.integer(16)))

    def _to_half(self, bits: Any) -> Any:
        b = self.builder
        size = b.and_(bits, self.integer(0x7FFFFFFF))
        half = b.lshr(b.sub(self.rounded_off(size, 13), self.integer(112 << 23)), self.integer(13))
        # The last bit of 0.5 is worth the smallest half, so adding it rounds to a subnormal.
        shifted = b.bitcast(b.fadd(b.bitcast(size, self.floats), self.float(0.5)), self.integers)
        subnormal = b.and_(shifted, self.integer(0x7FF))
        half = b.select(b.icmp_signed("<", size, self.integer(113 << 23)), subnormal, half)
        half = b.select(b.icmp_signed(">=", size, self.integer(143 << 23)), self.integer(0x7C00), half)
        half = b.select(b.icmp_signed(">", size, self.integer(0x7F800000)), self.integer(0x7E00), half)
        return b.or_(half, b.and_(b.lshr(bits, self.integer(16)), self.integer(0x8000)))


def _for_each_format(
    builder: Any, code: Any, formats: Iterable[Format], emit: Callable[[Format], None]
) -> None:
    """A switch. The last format also takes any other code."""
    blocks = {each: builder.append_basic_block(each.name) for each in formats}
    end = builder.append_basic_block("converted")
    switch = builder.switch(code, list(blocks.values())[-1])
    for each, block in blocks.items():
        switch.add_case(_INT64(int(each)), block)
        builder.position_at_end(block)
        emit(each)
        builder.branch(end)
    builder.position_at_end(end)


def _locate(builder: Any, address: Any, position: Any, code: Any) -> tuple[Any, Any, Any]:
    """The byte of an element, whether it starts in the middle of that, and log2 of its size in half bytes."""
    size = builder.lshr(code, _INT64(2))
    halves = builder.shl(position, size)
    pointer = builder.inttoptr(builder.add(address, builder.ashr(halves, _INT64(1))), _BYTE.as_pointer())
    return pointer, builder.and_(halves, _INT64(1)), size


def _bytes_of(builder: Any, count: Any, size: Any, odd: Any) -> Any:
    return builder.lshr(builder.add(builder.add(builder.shl(count, size), odd), _INT64(1)), _INT64(1))


def _spare(builder: Any, lanes: int) -> Any:
    return builder.bitcast(cgutils.alloca_once(builder, _INT64, size=lanes), _BYTE.as_pointer())


@intrinsic
def read(typing: Any, like: Any, address: Any, position: Any, count: Any, code: Any) -> Any:
    """A vector of the elements from `position` on. It touches at most `count`, which is positive."""
    vector = Vector(like.dtype, ROW * REGISTER_BYTES * 8 // like.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, address, position, count, code = args
        lanes = Lanes(builder, vector.lanes)
        pointer, odd, size = _locate(builder, address, position, code)
        source = cgutils.alloca_once_value(builder, pointer)
        is_short = builder.icmp_signed("<", count, _INT64(vector.lanes))
        is_odd = builder.trunc(odd, ir.IntType(1))
        with builder.if_then(builder.or_(is_short, is_odd), likely=False):
            spare = _spare(builder, vector.lanes)
            cgutils.memset(builder, spare, _INT64(8 * vector.lanes), 0)
            wanted = builder.select(is_short, count, _INT64(vector.lanes))
            cgutils.raw_memcpy(builder, spare, pointer, _bytes_of(builder, wanted, size, odd), 1)
            with builder.if_then(is_odd):
                halves = builder.bitcast(spare, ir.IntType(4 * vector.lanes + 8).as_pointer())
                both = builder.load(halves, align=1)
                builder.store(builder.lshr(both, both.type(4)), halves, align=1)
            builder.store(spare, source)
        result = cgutils.alloca_once(builder, vector.llvm)

        def decode(stored_as: Format) -> None:
            builder.store(lanes.decode(builder.load(source), stored_as, vector.llvm), result)

        _for_each_format(builder, code, Format, decode)
        return builder.load(result)

    return vector(like, *[types.int64] * 4), emit


@intrinsic
def write(typing: Any, address: Any, position: Any, count: Any, code: Any, vector: Any) -> Any:
    """Store at most `count` lanes. Float64 arithmetic has only float64 results."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, position, count, code, x = args
        pointer, odd, size = _locate(builder, address, position, code)
        is_short = builder.icmp_signed("<", count, _INT64(vector.lanes))
        target = builder.select(is_short, _spare(builder, vector.lanes), pointer)

        def store(value: Any) -> None:
            builder.store(value, builder.bitcast(target, value.type.as_pointer()), align=1)

        if vector.element == types.float64:
            store(x)
        else:
            lanes = Lanes(builder, vector.lanes)
            _for_each_format(builder, code, _RESULTS, lambda stored_as: store(lanes.encode(x, stored_as)))
        with builder.if_then(is_short, likely=False):
            cgutils.raw_memcpy(builder, pointer, target, _bytes_of(builder, count, size, odd), 1)

    return types.none(*[types.int64] * 4, vector), emit


@intrinsic
def fetch_ahead(typing: Any, like: Any, address: Any, position: Any, code: Any) -> Any:
    """Prefetch what `read` would read. A position outside the memory does no harm."""
    lanes = ROW * REGISTER_BYTES * 8 // like.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, _, size = _locate(builder, *args[1:])
        length = _bytes_of(builder, _INT64(lanes), size, _INT64(0))
        for line in range(0, ROW * REGISTER_BYTES, 64):
            with builder.if_then(builder.icmp_signed("<", _INT64(line), length)):
                emit_prefetch(builder, builder.gep(pointer, [_INT64(line)]))

    return types.none(like, *[types.int64] * 3), emit
