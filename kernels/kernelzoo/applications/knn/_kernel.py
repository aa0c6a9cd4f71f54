"""Nearest neighbours in C."""

from kernelzoo._geometry import ceil_div
from kernelzoo.applications._shared.points_program import PointsProgram
from kernelzoo.device import Array, Device, Launch

_LARGEST_K = 1024  # a work item keeps its ranking in private memory


def bind(
    device: Device, training: Array, labels: Array, queries: Array, predictions: Array, k: int
) -> Launch:
    if k > _LARGEST_K:
        raise ValueError(f"k is {k}; expected at most {_LARGEST_K} in this variant")
    program = PointsProgram(device, __package__, training, PLACES=k)
    columns, stride = program.columns_of(queries)
    size = queries.shape[0]
    program.add(
        "knn",
        ceil_div(size, program.lanes),
        training,
        labels,
        columns,
        predictions,
        training.shape[0],
        size,
        stride,
    )
    return program
