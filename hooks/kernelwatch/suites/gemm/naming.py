"""The size of a case: its shape, then whatever differs from the defaults.

Histories are kept under these names, so the spelling and the digest must never change.
"""

import hashlib
from functools import lru_cache

from kernelwatch.suites.gemm.spec import Chain, Fill, GemmSpec

_MOST_NAMED_OPERATIONS = 4


def size_of(spec: GemmSpec, extras: str) -> str:
    """`extras` is what `extras_of` gives for its operations and fills."""
    words = [f"{spec.m}x{spec.n}x{spec.k}"]
    if spec.batch != 1:
        words.append(f"batch{spec.batch}")
    if spec.column_major:
        words.append("col")
    if spec.trans_a or spec.trans_b:
        words.append(f"t{'A' if spec.trans_a else ''}{'B' if spec.trans_b else ''}")
    if (spec.lda, spec.ldb, spec.ldc) != (-1, -1, -1):
        strides = (("lda", spec.lda), ("ldb", spec.ldb), ("ldc", spec.ldc))
        words += [f"{name}{stride}" for name, stride in strides if stride != -1]
    if spec.alpha != 1:
        words.append(f"alpha{_number(spec.alpha)}")
    if spec.beta != 0:
        words.append(f"beta{_number(spec.beta)}")
    if spec.tag_a != "none":
        words.append(f"{spec.tag_a}A")
    if spec.tag_b != "none":
        words.append(f"{spec.tag_b}B")
    if spec.tolerances:
        words.append("tol" + "-".join(map(_number, spec.tolerances)))
    return "_".join(words) + extras


def extras_of(operations: Chain, fills_digest: str) -> str:
    """The end of a size: the operations' names, and digests of their operands and of the fills."""
    words = [operation.kind for operation in operations[:_MOST_NAMED_OPERATIONS]]
    if len(operations) > len(words) or any(operation.operands for operation in operations):
        plain = [(kind, list(map(tuple, operands)), group) for kind, operands, group in operations]
        words.append(_digest(plain))
    if fills_digest:
        words.append(f"fill{fills_digest}")
    return "".join(f"_{word}" for word in words)


def digest_of_fills(fills: tuple[Fill, ...]) -> str:
    return _digest([tuple(fill) for fill in fills]) if set(fills) != {Fill()} else ""


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:10]


@lru_cache(1024)
def _number(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0").replace("+", "")
