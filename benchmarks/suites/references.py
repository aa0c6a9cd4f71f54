"""What the kernels of opencl_examples.yaml must compute. Local memory is not among the arguments."""

from typing import Any


def saxpy(x: Any, y: Any, factor: float, length: int) -> dict[str, Any]:
    return {"y": y + factor * x}


def row_sums(matrix: Any, columns: int, sums: Any) -> dict[str, Any]:
    return {"sums": matrix.sum(axis=1)}
