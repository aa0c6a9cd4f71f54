"""Reads the text of an optimised HLO module, and counts what one run of it executes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelwatch.model.profiles import CompiledOperation, Frame
from kernelwatch.worker.profilers.compiled_programs import work
from kernelwatch.worker.profilers.compiled_programs.work import ArrayType, OperationCost

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) \(.*\{\n((?: .*\n)*)\}", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(,.*)?$", re.MULTILINE)
_ARRAY = re.compile(r"(\w+)\[([\d,<=]*)\]")
_CALLED = re.compile(r"(?:calls|to_apply|body|condition|\w+_computations?)=(\{.*?\}|%[^\s,]+)")
_NAME = re.compile(r"%([^\s,}]+)")
_CALLERS = ("fusion", "call", "while", "conditional", "async-start")
_FREE = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all", "opt-barrier")
_FREE_IN_A_FUSION = ("broadcast", "iota", "reshape", "slice")  # they only compute indices there
_LIBRARY_CALLS = ("custom-call", "dot", "convolution", "fft")
# XLA rewrites these without their metadata.
_PRIMITIVES = {
    "dot": "dot_general",
    "convolution": "conv_general_dilated",
    "gather": "gather",
    "sort": "sort",
}
_STEP = 1000  # the work of going round a loop once


class Metadata(NamedTuple):
    """An instruction's origin in the process that compiled it, which may have run another commit."""

    op_name: str  # its scopes, and then the name of JAX's primitive
    frame: Frame
    column: int
    elements: int


class _Instruction(NamedTuple):
    opcode: str
    results: list[ArrayType]
    operands: list[ArrayType]
    attributes: str

    def attribute(self, pattern: str) -> str:
        match = re.search(pattern, self.attributes)
        return match[1] if match else ""


@dataclass
class HloProgram:
    operations: list[tuple[CompiledOperation, Metadata]] = field(default_factory=list)
    fusions: int = 0
    library_calls: int = 0


def read_hlo(text: str) -> HloProgram:
    computations, program, places = {}, HloProgram(), _places_in(text)
    for is_entry, name, body in _COMPUTATION.findall(text):
        computations["" if is_entry else name] = list(_instructions_in(body))

    def visit(computation: str, runs: int, is_counted: bool, fusion: _Instruction | None) -> None:
        for each in computations[computation]:
            if each.opcode in _FREE or (fusion and each.opcode in _FREE_IN_A_FUSION):
                continue
            steps = each.attribute(r'"known_trip_count":\{"n":"(\d+)"')
            if not fusion:
                program.fusions += runs * (each.opcode == "fusion")
                program.library_calls += runs * (each.opcode in _LIBRARY_CALLS)
            if each.opcode == "while" or each.opcode not in _CALLERS:
                name = each.attribute(r'custom_call_target="(.*?)"') or each.opcode
                arrays, cost = _cost_of(each, name, steps)
                described = fusion if fusion and "op_name=" not in each.attributes else each
                operation = CompiledOperation(name, arrays, runs, cost, (), is_counted)
                program.operations.append((operation, _metadata_of(described, places)))
            if each.opcode in _CALLERS:
                is_known = is_counted and (bool(steps) or each.opcode not in ("while", "conditional"))
                within = each if each.opcode == "fusion" else fusion
                for called in _NAME.findall(" ".join(_CALLED.findall(each.attributes))):
                    visit(called, runs * int(steps or 1), is_known, within)

    visit("", 1, True, None)
    return program


def _instructions_in(body: str) -> Iterator[_Instruction]:
    results: dict[str, list[ArrayType]] = {}
    for name, result, opcode, operands, attributes in _INSTRUCTION.findall(body):
        results[name] = [ArrayType(dtype, _numbers_in(shape)) for dtype, shape in _ARRAY.findall(result)]
        arrays = [array for operand in _NAME.findall(operands) for array in results.get(operand, ())]
        yield _Instruction(opcode, results[name], arrays, attributes)


def _numbers_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def _cost_of(instruction: _Instruction, name: str, steps: str) -> OperationCost:
    opcode, results, operands, _ = instruction
    if opcode == "while":
        return OperationCost(f"{steps} steps" if steps else "", _STEP * int(steps or 1))
    if opcode == "dot":
        contracted = _numbers_in(instruction.attribute(r"lhs_contracting_dims=\{(.*?)\}"))
        return work.of_a_product(results[0], operands, math.prod(operands[0].shape[at] for at in contracted))
    if opcode == "convolution":
        features = operands[1].shape[instruction.attribute(r"dim_labels=\w+_(\w+)->").index("o")]
        return work.of_a_product(results[0], operands, operands[1].elements / max(1, features))
    if opcode == "reduce-window":
        window = math.prod(_numbers_in(instruction.attribute(r"window=\{size=([\dx]+)")))
        return OperationCost(str(operands[0]), results[0].words * window)
    if opcode in _LIBRARY_CALLS:
        return work.of_a_library_call(name, [*operands, *results])
    if opcode == "dynamic-update-slice":  # XLA updates in place
        return work.of_another(name, operands[1:], operands)
    return work.of_another(name, results, operands)


def _places_in(text: str) -> dict[str, tuple[Frame, int]]:
    """The innermost frame and column of each stack in the module's tables, by its number."""

    def table(title: str) -> dict[str, str]:
        rows = re.search(rf"^{title}\n((?:\d+ .*\n)*)", text, re.MULTILINE)
        return dict(re.findall(r'(\d+) "?(.*?)"?\n', rows[1])) if rows else {}

    files, functions, locations = table("FileNames"), table("FunctionNames"), table("FileLocations")
    places = {}
    for number, row in table("StackFrames").items():
        fields = dict(re.findall(r"(\w+)=(\d+)", locations[str(_numbers_in(row)[0])]))
        frame = Frame(
            functions[fields["function_name_id"]], files[fields["file_name_id"]], int(fields["line"])
        )
        places[number] = frame, int(fields.get("column", 0))
    return places


def _metadata_of(instruction: _Instruction, places: dict[str, tuple[Frame, int]]) -> Metadata:
    inline = Frame(  # as older versions of JAX give it
        "",
        instruction.attribute(r'source_file="(.*?)"'),
        int(instruction.attribute(r"source_line=(\d+)") or 0),
    )
    frame, column = places.get(instruction.attribute(r"stack_frame_id=(\d+)"), (inline, 0))
    elements = instruction.results[0].elements if instruction.results else 0
    op_name = instruction.attribute(r'op_name="(.*?)"') or _PRIMITIVES.get(instruction.opcode, "")
    return Metadata(op_name, frame, column, elements)
