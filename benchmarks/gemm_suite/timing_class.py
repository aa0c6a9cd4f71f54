"""One case of a GEMM suite on one device."""

import math
import re
from abc import abstractmethod
from collections.abc import Mapping
from operator import eq
from typing import Any

from kernelwatch import Cost
from kernelwatch.extending import JudgedBenchmark
from kernelwatch.gemm import GemmSpec

from ..common import DEVICES
from .check import epsilon_of, error_of, reference_for
from .reference import operand_name, working_bytes
from .values import Values, buffer_size, dtype_of, matrix_draw, operand_draw, operand_shape


class GemmCase(JudgedBenchmark):
    """C = operations(alpha * op(A) * op(B) + beta * C), as a YAML file describes it.

    Each element has a limit of its own, since saturating operations would defeat one tolerance for all.
    """

    devices = DEVICES
    version = "1"
    shares_references = True
    shares_process = True
    tags = ["gemm_suite"]

    @property
    @abstractmethod
    def specs(self) -> Mapping[str, GemmSpec]:
        """By size. Without it the class is abstract, which discovery passes over."""

    def setup(self, device: str, dtype: str, size: str) -> None:
        self.spec = spec = self.specs.get(size) or self._probed_spec(size)
        super().setup(device, dtype, size)
        gemm_ex = self.require("kernelzoo.linalg.gemm_ex")
        a = self.input("a", matrix_draw(spec, 0), dtype_of(spec.a_type))
        b = self.input("b", matrix_draw(spec, 1), dtype_of(spec.b_type))
        if spec.beta:
            c = self.inout("c", matrix_draw(spec, 2), dtype_of(spec.c_type))
        else:
            c = self.output(
                "c", buffer_size(spec.storages[2], spec.batch, spec.c_type), dtype_of(spec.c_type)
            )
        operations = [
            gemm_ex.Operation(operation.kind, self._operands_of(position), operation.group_size)
            for position, operation in enumerate(spec.operations)
        ]
        alike = ("batch", "column_major", "trans_a", "trans_b", "alpha", "beta", "tag_a", "tag_b")
        product = gemm_ex.Product(
            *self.shape,
            **{name: getattr(spec, name) for name in alike},
            **{f"ld{name}": storage.stride for name, storage in zip("abc", spec.storages, strict=True)},
            four_bit_b=spec.b_type in ("s4", "u4"),
        )
        self.launch = gemm_ex.prepare(self.variant, self.device, a, b, c, product, operations)

    def before_forward(self) -> None:
        self.launch.reorder()

    def time_forward(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def expect(self, inputs: Mapping[str, Values], is_first_input: bool) -> dict[str, Any]:
        return {"c": reference_for(self.spec, inputs, has_the_files_fill=is_first_input)}

    def judge(
        self, outputs: Mapping[str, Values], expected: Mapping[str, Any], is_first_input: bool
    ) -> float:
        self.epsilon = epsilon_of(self.spec.c_type)
        # The file's tolerances were chosen for the file's own values, which only the first input has.
        spec = self.spec if is_first_input else self.spec._replace(tolerances=None)
        return error_of(spec, outputs["c"], expected["c"])

    def cost(self) -> Cost:
        spec = self.spec
        types = (spec.a_type, spec.b_type, spec.c_type)
        sizes = [spec.batch * (0.5 if name in ("s4", "u4") else dtype_of(name).itemsize) for name in types]
        a, b, c = (size * each.lines * each.length for size, each in zip(sizes, spec.storages, strict=True))
        paddings = [
            size * each.lines * (each.stride - each.length)
            for size, each in zip(sizes, spec.storages, strict=True)
        ]
        operands = sum(
            math.prod(operand_shape(spec, operation, operand)) * dtype_of(operand.type).itemsize
            for operation in spec.operations
            for operand in operation.operands
        )
        elements = spec.batch * (spec.m * spec.k + spec.k * spec.n + spec.m * spec.n)
        further_copies_of_c = 4 if spec.beta else 1
        return Cost(
            flops=spec.flops,
            bytes=a + b + c * (2 if spec.beta else 1) + operands,
            memory=elements * self.dtype.itemsize + operands,
            # Padding is copied, that of C more often, but not widened. A kernel may widen the rest.
            scratch=3 * sum(paddings)
            + further_copies_of_c * paddings[2]
            + 4 * elements
            + working_bytes(spec),
        )

    def _probed_spec(self, size: str) -> GemmSpec:
        """A probe varies the numbers in a size. It gets the most similar case, with its own m, n and k."""
        words, numbers = re.split(r"\d+", size), re.findall(r"\d+", size)
        alike = (each for each in self.specs if re.split(r"\d+", each) == words)
        spec = self.specs[max(alike, key=lambda each: sum(map(eq, re.findall(r"\d+", each), numbers)))]
        m, n, k = map(int, numbers[:3])
        dense = spec._replace(m=m, n=n, k=k, lda=-1, ldb=-1, ldc=-1)
        lda, ldb, ldc = (
            new.length + old.stride - old.length
            for new, old in zip(dense.storages, spec.storages, strict=True)
        )
        return dense._replace(lda=lda, ldb=ldb, ldc=ldc)

    def _operands_of(self, position: int) -> dict[str, Any]:
        operation = self.spec.operations[position]
        return {
            operand.role: self.input(
                operand_name(position, operation, operand.role),
                operand_draw(operand, operand_shape(self.spec, operation, operand)),
                dtype_of(operand.type),
            )
            for operand in operation.operands
        }
