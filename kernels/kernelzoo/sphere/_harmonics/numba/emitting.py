"""Loops that are written in Python and emitted as LLVM's instructions, on vectors of float64.

A list of vectors becomes so many registers, and a Python loop over it is unrolled. Numba has no way to say
that for a length that depends on the processor, and takes far longer to compile the same loop written out.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernelzoo._simd import REGISTER_BYTES, _repeat, emit_prefetch

LANES = REGISTER_BYTES // 8
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@dataclass(frozen=True)
class Value:
    """An integer or a vector. Products and sums may fuse."""

    builder: Any
    raw: Any

    def __add__(self, other: "Value | float") -> "Value":
        return self._combine("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._combine("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._combine("mul", other)

    def __floordiv__(self, other: int) -> "Value":
        return self._combine("sdiv", other)

    def __neg__(self) -> "Value":
        return Value(self.builder, self.builder.fneg(self.raw))

    def repeated(self, lanes: int = LANES) -> "Value":
        return Value(self.builder, _repeat(self.builder, self.raw, lanes))

    def shuffled(self, other: "Value", order: Sequence[int]) -> "Value":
        """The lanes of `other` are numbered after these."""
        lanes = ir.VectorType(_INT32, len(order))(list(order))
        return Value(self.builder, self.builder.shuffle_vector(self.raw, other.raw, lanes))

    def _combine(self, operation: str, other: "Value | float") -> "Value":
        operands = self.raw, other.raw if isinstance(other, Value) else self.raw.type(other)
        if self.raw.type == _INT64:
            return Value(self.builder, getattr(self.builder, operation)(*operands))
        return Value(self.builder, getattr(self.builder, f"f{operation}")(*operands, flags=("contract",)))


def exchanged(first: Value, second: Value, bit: int) -> tuple[Value, Value]:
    """One level of a transposition: each swaps the runs of `bit` lanes that are off the diagonal."""
    low = [lane + LANES - bit if lane & bit else lane for lane in range(LANES)]
    return first.shuffled(second, low), first.shuffled(second, [lane + bit for lane in low])


class Variable:
    """Values that a loop carries."""

    def __init__(self, values: Sequence[Value]) -> None:
        self._builder = values[0].builder
        self._places = [cgutils.alloca_once_value(self._builder, value.raw) for value in values]

    def get(self) -> list[Value]:
        return [Value(self._builder, self._builder.load(place)) for place in self._places]

    def set(self, values: Iterable[Value]) -> None:
        for place, value in zip(self._places, values, strict=True):
            self._builder.store(value.raw, place)


@dataclass(frozen=True)
class Memory:
    """An array from some element on, with no bounds. float32 is widened as it is read."""

    builder: Any
    pointer: Any
    element: Any

    def __add__(self, elements: Value | int) -> "Memory":
        offset = elements.raw if isinstance(elements, Value) else _INT64(elements)
        return Memory(self.builder, self.builder.gep(self.pointer, [offset]), self.element)

    def scalar(self) -> Value:
        return Value(self.builder, self.builder.load(self.pointer))

    def repeated(self, lanes: int = LANES) -> Value:
        return self.scalar().repeated(lanes)

    def load(self, lanes: int = LANES) -> Value:
        raw = self.builder.load(self._as_vector(lanes), align=1)
        if self.element == ir.FloatType():
            raw = self.builder.fpext(raw, ir.VectorType(ir.DoubleType(), lanes))
        return Value(self.builder, raw)

    def store(self, value: Value) -> None:
        raw, lanes = value.raw, value.raw.type.count
        if self.element == ir.FloatType():
            raw = self.builder.fptrunc(raw, ir.VectorType(self.element, lanes))
        self.builder.store(raw, self._as_vector(lanes), align=1)

    def vectors(self, count: int) -> list[Value]:
        return [(self + index * LANES).load() for index in range(count)]

    def store_vectors(self, values: Iterable[Value]) -> None:
        for index, value in enumerate(values):
            (self + index * LANES).store(value)

    def zeros(self, lanes: int = LANES) -> Value:
        return Value(self.builder, ir.VectorType(ir.DoubleType(), lanes)(None))

    def prefetch(self) -> None:
        emit_prefetch(self.builder, self.pointer, level=2)

    def _as_vector(self, lanes: int) -> Any:
        return self.builder.bitcast(self.pointer, ir.VectorType(self.element, lanes).as_pointer())


def procedure(emit: Callable[..., None], *parameters: Any) -> tuple[Any, Any]:
    """What an intrinsic returns. `emit` gets arrays as `Memory`, numbers as `Value`, tuples as lists."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def wrap(kind: Any, argument: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return list(map(wrap, kind, cgutils.unpack_tuple(builder, argument)))
            if not isinstance(kind, types.Array):
                return Value(builder, argument)
            data = context.make_array(kind)(context, builder, argument).data
            return Memory(builder, data, context.get_data_type(kind.dtype))

        emit(*map(wrap, parameters, args))

    return types.none(*parameters), generate


@intrinsic
def tail(typing: Any, array: Any, position: Any) -> Any:
    """The array from a flat position on, for a `procedure`, which looks at no bounds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        view.data = builder.gep(view.data, [args[1]])
        return view._getvalue()

    return array(array, types.int64), generate


@intrinsic
def clear(typing: Any, address: Any, count: Any) -> Any:
    """Set so many bytes to zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.memset(builder, builder.inttoptr(args[0], cgutils.voidptr_t), args[1], 0)

    return types.none(types.int64, types.int64), generate


@contextmanager
def loop(first: Value | int, end: Value, step: Value | int = 1) -> Iterator[Value]:
    bounds = (each.raw if isinstance(each, Value) else _INT64(each) for each in (first, end, step))
    with cgutils.for_range_slice(end.builder, *bounds) as (position, _):
        yield Value(end.builder, position)


@contextmanager
def if_less(left: Value, right: Value) -> Iterator[None]:
    with left.builder.if_then(left.builder.icmp_signed("<", left.raw, right.raw), likely=True):
        yield


def cases(chosen: Value, choices: Iterable[int]) -> Iterator[int]:
    """What the caller emits for each choice runs only where that is the one chosen."""
    builder = chosen.builder
    end = builder.append_basic_block()
    switch = builder.switch(chosen.raw, end)
    for choice in choices:
        block = builder.append_basic_block()
        switch.add_case(_INT64(choice), block)
        builder.position_at_end(block)
        yield choice
        builder.branch(end)
    builder.position_at_end(end)


def in_each_precision(address: Value, itemsize: Value) -> Iterator[Memory]:
    """The caller's array, as `cases`, so that one compilation serves float32 and float64."""
    for size in cases(itemsize, (4, 8)):
        element = ir.FloatType() if size == 4 else ir.DoubleType()
        yield Memory(address.builder, address.builder.inttoptr(address.raw, element.as_pointer()), element)
