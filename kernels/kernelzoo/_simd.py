"""Explicit SIMD vectors for Numba, as wide as the registers of the processor that it compiles for.

A vector supports `+ - * /`, `< > <= >=`, `abs` and `math.sqrt`. A scalar operand takes the element
type, so a Python constant never drags float32 work into float64. Products and sums may fuse, but nothing is
reordered. Arrays are C-contiguous and are indexed by flat position, with no bounds check.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Numba keys its cache by these features, so cached code always has the width that is chosen here.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
REGISTER_COUNT = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16

_INT32 = ir.IntType(32)

# For functions that only compiled code calls. They allocate nothing, so they need no reference counts.
_HELPER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "error_model": "numpy"}
helper = njit(**_HELPER)
# LLVM inlines these. Numba's own inlining gives the same code, but compiles slowly.
inlined = njit(forceinline=True, **_HELPER)


@inlined
def share_of(count: int, thread: int, threads: int) -> tuple[int, int]:
    return count * thread // threads, count * (thread + 1) // threads


class Vector(types.Type):  # type: ignore[misc]
    """`lanes` floats, or the booleans that comparing them gives."""

    def __init__(self, element: Any, lanes: int) -> None:
        self.element = element
        self.lanes = lanes
        super().__init__(f"Vector({element} x {lanes})")

    @property
    def llvm(self) -> Any:
        elements = {
            types.float32: ir.FloatType(),
            types.float64: ir.DoubleType(),
            types.boolean: ir.IntType(1),
        }
        return ir.VectorType(elements[self.element], self.lanes)

    @property
    def suffix(self) -> str:
        """How LLVM spells this type in the name of an intrinsic."""
        return f"v{self.lanes}f{self.element.bitwidth}"


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _vector_for(array: Any, registers: Any) -> Vector | None:
    if isinstance(registers, types.IntegerLiteral):
        return Vector(array.dtype, registers.literal_value * REGISTER_BYTES * 8 // array.dtype.bitwidth)
    return None


def _repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    undefined = ir.VectorType(scalar.type, lanes)(ir.Undefined)
    first = builder.insert_element(undefined, scalar, _INT32(0))
    return builder.shuffle_vector(first, undefined, ir.VectorType(_INT32, lanes)(None))


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    return _repeat(builder, context.cast(builder, value, value_type, vector.element), vector.lanes)


def _address(context: Any, builder: Any, array: Any, args: Any, vector: Vector) -> Any:
    """Of the position `args[1]` in the array `args[0]`."""
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]], inbounds=True), vector.llvm.as_pointer())


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    positions = ir.VectorType(count.type, lanes)([count.type(lane) for lane in range(lanes)])
    return builder.icmp_signed("<", positions, _repeat(builder, count, lanes))


@intrinsic(prefer_literal=True)
def lanes(typing: Any, array: Any, registers: Any) -> Any:
    """How many of an array's elements fill so many registers. `registers` is a constant, here and below."""
    if (vector := _vector_for(array, registers)) is None:
        return None
    return types.intp(array, registers), lambda context, *_: context.get_constant(types.intp, vector.lanes)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, start: Any, registers: Any) -> Any:
    if (vector := _vector_for(array, registers)) is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args, vector), align=1)

    return vector(array, types.intp, registers), emit


@intrinsic(prefer_literal=True)
def load_part(typing: Any, array: Any, start: Any, count: Any, registers: Any) -> Any:
    """Like `load`, but reads at most `count` elements and leaves the other lanes zero."""
    if (vector := _vector_for(array, registers)) is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args, vector)
        result = cgutils.alloca_once(builder, vector.llvm)
        is_whole = builder.icmp_signed(">=", args[2], args[2].type(vector.lanes))
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=1), result)
            with part:
                mask = _first_lanes(builder, args[2], vector.lanes)
                name = f"llvm.masked.load.{vector.suffix}.p0"
                zeros = vector.llvm(None)
                builder.store(_call_llvm(builder, name, vector.llvm, address, _INT32(1), mask, zeros), result)
        return builder.load(result)

    return vector(array, types.intp, types.intp, registers), emit


@intrinsic
def element(typing: Any, array: Any, position: Any) -> Any:
    """`array[position]`, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]], inbounds=True))

    return array.dtype(array, types.intp), emit


@intrinsic
def address_of(typing: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.ptrtoint(builder.gep(data, [args[1]]), args[1].type)

    return types.int64(array, types.int64), emit


@intrinsic
def array_at(typing: Any, like: Any, address: Any, position: Any) -> Any:
    """An array of the same type at another address, for the functions here, which look at no bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(like)(context, builder, args[0])
        array.data = builder.gep(builder.inttoptr(args[1], array.data.type), [args[2]])
        return array._getvalue()

    return like(like, types.int64, types.int64), emit


@intrinsic
def sum_lanes(typing: Any, vector: Any) -> Any:
    """The sum of a vector's lanes, taken in pairs."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, count = args[0], vector.lanes
        while count := count // 2:
            halves = (ir.VectorType(_INT32, count)(list(range(first, first + count))) for first in (0, count))
            total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
        return builder.extract_element(total, _INT32(0))

    return vector.element(vector), emit


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(mask.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit


@intrinsic
def interleave(typing: Any, even: Any, odd: Any) -> Any:
    """A vector of twice the length, whose lanes come from the two in turn."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = [lane + half * even.lanes for lane in range(even.lanes) for half in (0, 1)]
        return builder.shuffle_vector(*args, ir.VectorType(_INT32, len(order))(order))

    return Vector(even.element, 2 * even.lanes)(even, odd), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args, vector), align=1)

    return types.none(array, types.intp, vector), emit


@intrinsic
def store_part(typing: Any, array: Any, start: Any, count: Any, vector: Any) -> Any:
    """Like `store`, but writes at most `count` elements."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args, vector)
        is_whole = builder.icmp_signed(">=", args[2], args[2].type(vector.lanes))
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(args[3], address, align=1)
            with part:
                mask = _first_lanes(builder, args[2], vector.lanes)
                name = f"llvm.masked.store.{vector.suffix}.p0"
                _call_llvm(builder, name, ir.VoidType(), args[3], address, _INT32(1), mask)

    return types.none(array, types.intp, types.intp, vector), emit


@intrinsic
def transpose(typing: Any, source: Any, rows: Any, count: Any, target: Any, columns: Any) -> Any:
    """Copy a square, as wide as a register, to its transpose. `rows` and `columns` are a start and a stride.

    At most `count` rows are read, and the last of them stands in for the rest.
    """
    vector = Vector(source.dtype, REGISTER_BYTES * 8 // source.dtype.bitwidth)
    order, half, lines = vector.lanes, vector.lanes // 2, types.UniTuple(types.intp, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def line(array_type: Any, array: Any, place: Any, index: Any) -> Any:
            start, stride = cgutils.unpack_tuple(builder, place)
            position = builder.add(start, builder.mul(stride, index))
            return _address(context, builder, array_type, (array, position), vector)

        indices = [args[2].type(index) for index in range(order)]
        last = builder.sub(args[2], indices[1])
        present = (builder.select(builder.icmp_signed("<", each, last), each, last) for each in indices)
        values = [builder.load(line(source, args[0], args[1], each), align=1) for each in present]
        zips = [
            ir.VectorType(_INT32, order)([first + lane // 2 + lane % 2 * order for lane in range(order)])
            for first in (0, half)
        ]
        for _ in range(order.bit_length() - 1):  # so many perfect shuffles are a transposition
            values = [
                builder.shuffle_vector(values[i], values[i + half], each)
                for i in range(half)
                for each in zips
            ]
        for index, each in zip(indices, values, strict=True):
            builder.store(each, line(target, args[3], args[4], index), align=1)

    return types.none(source, lines, types.intp, target, lines), emit


@intrinsic
def stream(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """Store past the caches, to an address that is a multiple of REGISTER_BYTES. End with `fence`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        write = builder.store(args[2], _address(context, builder, array, args, vector), align=REGISTER_BYTES)
        write.set_metadata("nontemporal", builder.module.add_metadata([_INT32(1)]))

    return types.none(array, types.intp, vector), emit


@intrinsic
def fence(typing: Any) -> Any:
    """Make this thread's streamed stores visible to the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.none(), emit


def emit_prefetch(builder: Any, pointer: Any, level: int = 1) -> None:
    """`level` is the nearest cache that the line is brought into."""
    address, for_reading, as_data = builder.bitcast(pointer, cgutils.voidptr_t), _INT32(0), _INT32(1)
    _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, _INT32(4 - level), as_data)


@intrinsic
def prefetch(typing: Any, array: Any, start: Any) -> Any:
    """Start fetching a cache line. A position outside the array does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        emit_prefetch(builder, address)

    return types.none(array, types.intp), emit


@intrinsic(prefer_literal=True)
def zeros(typing: Any, array: Any, registers: Any) -> Any:
    """A vector of the type that `load` gives."""
    if (vector := _vector_for(array, registers)) is None:
        return None
    return vector(array, registers), lambda *_: vector.llvm(None)


@intrinsic
def repeat(typing: Any, scalar: Any, like: Any) -> Any:
    """A vector of the type of `like`, with the scalar in every lane."""
    return like(scalar, like), lambda context, builder, _, args: _as_vector(
        context, builder, args[0], scalar, like
    )


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Lane by lane, `chosen if mask else other`. One of the two may be a scalar."""
    vector = chosen if isinstance(chosen, Vector) else other

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0],
            _as_vector(context, builder, args[1], chosen, vector),
            _as_vector(context, builder, args[2], other, vector),
        )

    return vector(mask, chosen, other), emit


def _define_binary(function: Any, emit: Callable[[Any, Any, Any], Any], compares: bool = False) -> None:
    @type_callable(function)
    def _type(typing: Any) -> Any:
        def result(left: Any, right: Any) -> Vector | None:
            vector, other = (left, right) if isinstance(left, Vector) else (right, left)
            if not isinstance(vector, Vector) or not (other == vector or isinstance(other, types.Number)):
                return None
            return Vector(types.boolean, vector.lanes) if compares else vector

        return result

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(value_type for value_type in signature.args if isinstance(value_type, Vector))
        operands = zip(args, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *operand, vector) for operand in operands))


def _define_arithmetic(instruction: str, *functions: Any) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    for function in functions:
        _define_binary(function, emit)


def _define_comparison(symbol: str, function: Any) -> None:
    _define_binary(function, lambda builder, *pair: builder.fcmp_ordered(symbol, *pair), compares=True)


def _define_unary(name: str, function: Any) -> None:
    @type_callable(function)
    def _type(typing: Any) -> Any:
        return lambda x: x if isinstance(x, Vector) else None

    @lower_builtin(function, Vector)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(builder, f"llvm.{name}.{signature.return_type.suffix}", args[0].type, *args)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)
_define_comparison("<", operator.lt)
_define_comparison("<=", operator.le)
_define_comparison(">", operator.gt)
_define_comparison(">=", operator.ge)
_define_unary("fabs", abs)
_define_unary("sqrt", math.sqrt)
