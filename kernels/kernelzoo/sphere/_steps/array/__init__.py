"""The steps for NumPy and CuPy, whose products go to their BLAS."""

from functools import partial

from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._steps import Chunk, Cut, DType, Gradients, Matrices, Side, Span, Uses
from kernelzoo.sphere._steps.array import dense, filtering, global_attention, local_attention
from kernelzoo.sphere._steps.chunks import filter_in_chunks


class ArraySteps:
    def __init__(self, device: Device, dtype: DType) -> None:
        self.device, self.dtype = device, dtype
        # A CPU wants its temporaries in the cache, and a GPU wants few launches.
        self.chunk_bytes = 2**28 if device.is_gpu else 2**23

    def pitch(self, length: int) -> int:
        return length

    def block(self, points: int) -> int:
        return points

    def pack(self, field: Array, rings: Array, cut: Cut) -> Launch:
        return partial(self.device.xp.copyto, *_aligned(rings, field, cut), casting="unsafe")

    def unpack(self, rings: Array, field: Array, cut: Cut) -> Launch:
        return partial(self.device.xp.copyto, *reversed(_aligned(rings, field, cut)), casting="unsafe")

    def clear(self, array: Array) -> Launch:
        return partial(array.fill, 0)

    def multiply(
        self, matrices: Matrices, source: Span, target: Span, bias: Array | None = None, adds: bool = False
    ) -> Launch:
        return dense.multiply(self.device.xp, matrices, source, target, bias, adds)

    def add_outer(self, left: Span, right: Span, length: int, total: Matrices) -> Launch:
        return dense.add_outer(self.device.xp, left, right, length, total)

    def filter(
        self, pattern: Pattern, table: Values, source: Array, uses: Uses
    ) -> tuple[Launch, list[Chunk]]:
        return filter_in_chunks(self, pattern, table, source, uses)

    def expand(self, pattern: Pattern, table: Values, source: Array, target: Span) -> Launch:
        return filtering.expand(self.device, pattern, table, source, target.view, self.chunk_bytes)

    def collect(self, pattern: Pattern, table: Values, source: Array, target: Span) -> Launch:
        return filtering.collect(self.device, pattern, table, source, target.view, self.chunk_bytes)

    def attend(self, pattern: Pattern | None, queries: Side, keys: Side) -> Launch:
        if pattern is None:
            return partial(global_attention.forward, self.device.xp, queries, keys, self.chunk_bytes)
        return local_attention.forward(self.device, pattern, queries, keys, self.chunk_bytes)

    def attend_backward(
        self, pattern: Pattern | None, queries: Side, keys: Side, result: Array, gradients: Gradients
    ) -> Launch:
        arguments = (queries, keys, result, gradients, self.chunk_bytes)
        if pattern is None:
            return partial(global_attention.backward, self.device.xp, *arguments)
        return local_attention.backward(self.device, pattern, *arguments)


def _aligned(rings: Array, field: Array, cut: Cut) -> tuple[Array, Array]:
    """Views of both as (rows, phases, planes, length)."""
    planes = rings.shape[1]
    dealt = field.reshape(planes, -1, cut.length, cut.phases).transpose(1, 3, 0, 2)
    return rings.reshape(dealt.shape), dealt
