"""What a caller says about a product, and what it gets back."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from kernelzoo.device import Array, Launch


@dataclass(frozen=True)
class Product:
    """op(A) is m x k, op(B) is k x n and C is m x n. A leading dimension of None is the smallest."""

    m: int
    n: int
    k: int
    _: KW_ONLY
    batch: int = 1
    column_major: bool = False
    trans_a: bool = False
    trans_b: bool = False
    lda: int | None = None
    ldb: int | None = None
    ldc: int | None = None
    alpha: float = 1.0
    beta: float = 0.0
    tag_a: str = "none"  # or "pack", or "reorder"
    tag_b: str = "none"
    four_bit_b: bool = False  # each byte of b holds two elements, the first in its low half


@dataclass(frozen=True)
class Operation:
    """docs/suites.md lists the kinds, and the operands of each."""

    kind: str
    operands: Mapping[str, Array] = field(default_factory=dict)
    group_size: int = 0  # of group_scale; 0 is all of k


class Prepared:
    """A launch."""

    def __init__(self, each_call: Sequence[Launch], beforehand: Sequence[Launch]) -> None:
        self._each_call, self._beforehand = each_call, beforehand

    def __call__(self) -> None:
        for launch in self._each_call:
            launch()

    def reorder(self) -> None:
        """Convert the matrices tagged `reorder` again, which the launch needs after their values change."""
        for launch in self._beforehand:
            launch()
