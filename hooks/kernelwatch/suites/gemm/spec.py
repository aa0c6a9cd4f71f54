"""One case, with every default filled in: C = operations(alpha * op(A) * op(B) + beta * C)."""

from functools import cache
from typing import NamedTuple

# Four-bit values are packed two to a byte.
DTYPES = {
    "f64": "float64", "f32": "float32", "bf16": "bfloat16", "fp16": "float16",
    "s32": "int32", "s16": "int16", "s8": "int8", "s4": "int8",
    "u32": "uint32", "u16": "uint16", "u8": "uint8", "u4": "uint8",
}  # fmt: skip
PRE_OPERATIONS = {"a_quant": "A_Quant", "woq": "WOQ", "group_scale": "GroupScale"}

_FROM_INTEGERS = ("s32", "s8", "u8", "f32", "bf16")
# The allowed types of C, by the types of A, B and the accumulator, and by the pre-operation.
_COMBINATIONS: dict[tuple[str, str, str, str | None], tuple[str, ...]] = {
    ("f64", "f64", "f64", None): ("f64",),
    ("f32", "f32", "f32", None): ("f32",),
    ("f32", "fp16", "f32", None): ("f32",),
    ("bf16", "bf16", "f32", None): ("f32", "bf16"),
    **{("fp16", "fp16", acc, None): ("fp16", "f32") for acc in ("fp16", "f32")},
    **{(a, "s8", "s32", None): (*_FROM_INTEGERS, "fp16") for a in ("u8", "s8")},
    ("s8", "s8", "s32", "group_scale"): ("f32", "bf16"),
    **{(a, "s8", "s32", "a_quant"): _FROM_INTEGERS for a in ("bf16", "f32")},
    **{("bf16", b, "f32", pre): ("f32", "bf16") for b in ("s4", "u4") for pre in ("woq", None)},
}


@cache
def canonical_type(name: str) -> str:
    return name.replace("uint", "u").replace("int", "s")


def precision_of(a_type: str, b_type: str, c_type: str) -> str:
    """The type whose epsilon the format's tolerances multiply."""
    halves = [name for name in (a_type, b_type) if name in ("bf16", "fp16")]
    return halves[0] if halves and c_type == "f32" else c_type


class Operand(NamedTuple):
    role: str
    length: str  # "1", "m" (one a row), "n" (one a column) or "mn"
    type: str
    value: float | None  # None: drawn between 1 and 15
    powers_of_2: bool = False

    def __str__(self) -> str:
        drawn = "powers of 2" if self.powers_of_2 else "random"
        return f"{self.role}={self.type}[{self.length}] {drawn if self.value is None else self.value}"


class Operation(NamedTuple):
    kind: str
    operands: tuple[Operand, ...] = ()
    group_size: int = 0  # of group_scale; 0 is all of k

    @property
    def changes_the_product(self) -> bool:
        """Whether it is a pre-operation. The others apply to the finished product."""
        return self.kind in PRE_OPERATIONS

    def __str__(self) -> str:
        parts = list(map(str, self.operands))
        if self.group_size:
            parts.append(f"group_size={self.group_size}")
        return f"{self.kind}({', '.join(parts)})" if parts else self.kind


Chain = tuple[Operation, ...]  # in the order of their application


class Fill(NamedTuple):
    lb: float = -5.0
    ub: float = 5.0
    dist: str = "uniform"
    whole: bool = True
    pattern: tuple[float, ...] = ()  # repeated through the buffer, in place of random values

    def __str__(self) -> str:
        if self.pattern:
            return f"pattern of {len(self.pattern)} from {self.pattern[0]} to {self.pattern[-1]}"
        return f"{self.dist} {'whole numbers ' if self.whole else ''}from {self.lb} to {self.ub}"


class StoredMatrix(NamedTuple):
    """A matrix in memory: `lines` rows or columns of `length` elements each, `stride` elements apart."""

    lines: int
    length: int
    stride: int
    by_columns: bool  # the lines are the columns of op(A), op(B) or C


class GemmSpec(NamedTuple):
    a_type: str
    b_type: str
    c_type: str
    acc_type: str
    m: int
    n: int
    k: int
    column_major: bool = False
    lda: int = -1  # -1 is the smallest that is legal
    ldb: int = -1
    ldc: int = -1
    alpha: float = 1.0
    beta: float = 0.0
    trans_a: bool = False
    trans_b: bool = False
    tag_a: str = "none"
    tag_b: str = "none"
    batch: int = 1
    operations: Chain = ()
    fills: tuple[Fill, Fill, Fill] = (Fill(), Fill(), Fill())
    tolerances: tuple[float, float] | None = None  # the relative and the absolute multiplier

    @property
    def combination(self) -> str:
        return f"{self.a_type}{self.b_type}{self.acc_type}o{self.c_type}"

    @property
    def precision(self) -> str:
        """The type in whose epsilons `tolerances` count."""
        return precision_of(self.a_type, self.b_type, self.c_type)

    @property
    def flops(self) -> float:
        return 2.0 * self.m * self.n * self.k * self.batch

    @property
    def storages(self) -> tuple[StoredMatrix, StoredMatrix, StoredMatrix]:
        return (
            _storage(self.m, self.k, self.lda, self.column_major != self.trans_a),
            _storage(self.k, self.n, self.ldb, self.column_major != self.trans_b),
            _storage(self.m, self.n, self.ldc, self.column_major),
        )

    def fault(self) -> str | None:
        """Why no kernel can run it."""
        m, n, k = self.m, self.n, self.k
        if min(m, n, k, self.batch) < 1:
            extent, name = min((m, "m"), (n, "n"), (k, "k"), (self.batch, "group_size"))
            return f"{name} is {extent}; it must be positive"
        least = least_strides(m, n, k, self.column_major, self.trans_a, self.trans_b)
        for name, stride, minimum in zip("abc", (self.lda, self.ldb, self.ldc), least, strict=True):
            if -1 != stride < minimum:
                return f"ld{name} is {stride}, below its minimum of {minimum}"
        if self.acc_type == "s32" and max(abs(self.alpha), abs(self.beta)) >= 2**31:
            return "alpha and beta must fit the s32 accumulator"
        return self._type_fault()

    def _type_fault(self) -> str | None:
        pre = [operation.kind for operation in self.operations if operation.kind in PRE_OPERATIONS]
        if len(pre) > 1:
            return f"only one operation may change the product; it has {len(pre)}"
        inputs = (self.a_type, self.b_type, self.acc_type)
        if self.c_type in _COMBINATIONS.get((*inputs, pre[0] if pre else None), ()):
            return None
        if pre:
            return f"{PRE_OPERATIONS[pre[0]]} does not go with {self.combination}"
        if self.c_type in _COMBINATIONS.get((*inputs, "a_quant"), ()):
            return f"{self.combination} needs the operation A_Quant"
        return f"{self.combination} is not among the type combinations"


def least_strides(
    m: int, n: int, k: int, column_major: bool, trans_a: bool, trans_b: bool
) -> tuple[int, ...]:
    return m if column_major != trans_a else k, k if column_major != trans_b else n, m if column_major else n


def _storage(rows: int, columns: int, stride: int, by_columns: bool) -> StoredMatrix:
    lines, length = (columns, rows) if by_columns else (rows, columns)
    return StoredMatrix(lines, length, length if stride == -1 else stride, by_columns)
