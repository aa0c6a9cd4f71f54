"""Reads the texts that Inductor keeps of a compiled graph: its ATen operations and its Python wrapper."""

import math
import re
from collections.abc import Iterator, Sequence

from kernelwatch.model.profiles import CompiledOperation, Frame
from kernelwatch.worker.profilers.compiled_programs import work
from kernelwatch.worker.profilers.compiled_programs.dynamo import function_named
from kernelwatch.worker.profilers.compiled_programs.work import ArrayType, OperationCost

_VALUE = re.compile(r'(\w+): "(\w+)\[(.*?)\]')
_INPUT = re.compile(r'\w+(?:: "(.*?)")?(?:, |$)')
_PLACE = re.compile(r" *# File: (.*?):(\d+) in (\S+), code:")
_NODE = re.compile(r' *(\w+)(?:: ".*?")? = torch\.ops\.(\w+)\.(\w+)[\w.]*\(([^;]*)')
_VIEWS = re.compile(
    r"_?(unsafe_)?view.*|reshape|permute|expand|slice|select|(un)?squeeze|alias|split.*|unbind|as_strided"
    r"|sym_.*|full|iota|scalar_tensor|empty.*|_assert.*"
)
_MATRIX_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "_int_mm")
_FUSED_KERNEL = re.compile(r"^ +(?:cpp_fused\w*|triton_\w+\.run)\(", re.MULTILINE)
_LIBRARY_CALL = re.compile(r"^ +(?:\w+ = )?(?:extern_kernels|torch\.ops)\.[\w.]+\(", re.MULTILINE)


def kernels_in(wrapper: str) -> tuple[int, int]:
    """How many fused kernels the wrapper calls, and how many of a library's."""
    return len(_FUSED_KERNEL.findall(wrapper)), len(_LIBRARY_CALL.findall(wrapper))


def operations_in(graph: str, inputs: Sequence[int | None]) -> Iterator[CompiledOperation]:
    """`inputs` has the value of each input that is an integer, which gives the sizes of a dynamic graph."""
    signature, _, body = graph.partition("def forward(self")[2].partition("):\n")
    kinds = zip(_INPUT.findall(signature), inputs, strict=False)
    sizes = {kind[4:-1]: value for kind, value in kinds if kind.startswith("Sym(") and value is not None}
    arrays = {
        name: ArrayType(dtype, tuple(_extent(each, sizes) for each in shape.split(", ") if each))
        for name, dtype, shape in _VALUE.findall(graph)
    }
    for item, whole in re.findall(r'(\w+): "[^"]*" = (\w+)\[0\]', body):  # a tuple has no type of its own
        if item in arrays:
            arrays.setdefault(whole, arrays[item])
    stack: tuple[Frame, ...] = ()
    for line in body.partition("\n    class ")[0].splitlines():  # the subgraphs of branches follow
        if place := _PLACE.match(line):
            stack = (Frame(function_named(place[3]), place[1], int(place[2])),)
        elif line.lstrip().startswith("# No stacktrace"):
            stack = ()
        elif (node := _NODE.match(line)) and not _VIEWS.fullmatch(node[3]):
            result, library, name, arguments = node.groups()
            operands = [arrays[each] for each in re.findall(r"\w+", arguments) if each in arrays]
            results = [arrays[result]] if result in arrays else operands[:1]
            described, cost = _cost_of(library, name, results, operands)
            yield CompiledOperation(f"{library}.{name}", described, 1, cost, stack)


def _extent(expression: str, sizes: dict[str, int]) -> int:
    """A dimension's size, or -1 unless it is a product of numbers and known symbols."""
    factors = [str(sizes.get(each, each)) for each in expression.replace(" ", "").split("*")]
    return math.prod(map(int, factors)) if all(map(str.isdecimal, factors)) else -1


def _cost_of(library: str, name: str, results: list[ArrayType], operands: list[ArrayType]) -> OperationCost:
    if name in _MATRIX_PRODUCTS:
        return work.of_a_product(results[0], operands[-2:], abs(operands[-2].shape[-1]))
    if name == "convolution":
        return work.of_a_product(
            results[0], operands[:2], operands[1].elements / max(1, operands[1].shape[0])
        )
    if name.startswith("_scaled_dot_product") and not name.endswith("backward"):
        return work.of_a_product(results[0], operands[:2], 2 * abs(operands[1].shape[-2]))
    if library not in ("aten", "prims") or re.search("linalg|fft|backward", name):
        return work.of_a_library_call(name, [*operands, *results])
    return work.of_another(name, results, operands)
