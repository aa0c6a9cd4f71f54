"""How the Numba variant addresses a tile, in a field and in a thread's ring."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernelzoo._simd import helper, inlined, lanes, load_part, store, store_part
from kernelzoo.device import Array
from kernelzoo.weather.gtbench._passes import HALO

RING = 2 * HALO + 1
# Registers of columns that are solved side by side: one alone would wait for its own division.
STRIP = 2


class Fields(NamedTuple):
    source: Array
    base: Array
    target: Array
    u: Array
    v: Array
    w: Array


class Layout(NamedTuple):
    nx: int
    ny: int
    nz: int
    width: int  # of a tile, in whole strips
    pitch: int  # from one level to the next in the ring; the gap holds the halos
    margin: int  # before the ring's first cell, for its halo


class Tile(NamedTuple):
    j: int
    left: int
    columns: int


@inlined
def in_field(layout: Layout, tile: Tile, rows_on: int) -> int:
    return (tile.j + rows_on) % layout.ny * layout.nz * layout.nx + tile.left


@inlined
def in_w(layout: Layout, tile: Tile, rows_on: int) -> int:
    return (tile.j + rows_on) * (layout.nz + 1) * layout.nx + tile.left


@inlined
def in_ring(layout: Layout, tile: Tile, rows_on: int) -> int:
    return layout.margin + (tile.j + rows_on) % RING * layout.nz * layout.pitch


@helper
def fill_ring(ring: Array, source: Array, layout: Layout, tile: Tile) -> None:
    start, to = in_field(layout, tile, 0), in_ring(layout, tile, 0)
    before = (tile.left - HALO) % layout.nx - tile.left
    for _ in range(layout.nz):
        for i in range(0, tile.columns, lanes(ring, 1)):
            store(ring, to + i, load_part(source, start + i, tile.columns - i, 1))
        for cell in range(HALO):
            after = tile.columns + cell
            after -= layout.nx if tile.left + after >= layout.nx else 0
            ring[to + cell - HALO] = source.flat[start + before + cell]
            ring[to + tile.columns + cell] = source.flat[start + after]
        start += layout.nx
        to += layout.pitch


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
