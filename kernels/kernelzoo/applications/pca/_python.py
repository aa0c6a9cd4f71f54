"""Principal components in plain loops, with Jacobi's rotations for the eigenvectors."""

import itertools
import math
import sys
from operator import mul
from statistics import fmean

from kernelzoo.device import Array, Device, Launch

Matrix = list[list[float]]


def bind(device: Device, data: Array, projection: Array, eigenvalues: Array, components: Array) -> Launch:
    def launch() -> None:
        columns = data.T.tolist()
        centred = [
            [value - mean for value in column]
            for column, mean in zip(columns, map(fmean, columns), strict=True)
        ]
        covariance = [[_dot(left, right) / (len(data) - 1) for right in centred] for left in centred]
        vectors = _diagonalise(covariance)
        order = sorted(range(len(columns)), key=lambda axis: -covariance[axis][axis])
        leading = [vectors[axis] for axis in order[: components.shape[1]]]
        eigenvalues[:] = [covariance[axis][axis] for axis in order]
        components.T[:] = leading
        projection[:] = [
            [_dot(list(row), vector) for vector in leading] for row in zip(*centred, strict=True)
        ]

    return launch


def _dot(left: list[float], right: list[float]) -> float:
    return math.fsum(map(mul, left, right))


def _diagonalise(matrix: Matrix) -> Matrix:
    """Leaves the eigenvalues on the diagonal, and returns the eigenvectors as rows."""
    axes = range(len(matrix))
    vectors = [[float(row == column) for column in axes] for row in axes]
    negligible = sys.float_info.epsilon * max(matrix[axis][axis] for axis in axes)
    pairs = list(itertools.combinations(axes, 2))
    while large := [(p, q) for p, q in pairs if abs(matrix[p][q]) > negligible]:
        for p, q in large:
            gap = matrix[q][q] - matrix[p][p]
            angle = math.atan2(math.copysign(2, gap) * matrix[p][q], abs(gap)) / 2
            cosine, sine = math.cos(angle), math.sin(angle)
            shift = math.tan(angle) * matrix[p][q]
            diagonal = matrix[p][p] - shift, matrix[q][q] + shift
            for rows in (matrix, vectors):
                both = list(zip(rows[p], rows[q], strict=True))
                rows[p] = [cosine * x - sine * y for x, y in both]
                rows[q] = [sine * x + cosine * y for x, y in both]
            for axis in axes:
                matrix[axis][p], matrix[axis][q] = matrix[p][axis], matrix[q][axis]
            matrix[p][p], matrix[q][q] = diagonal
            matrix[p][q] = matrix[q][p] = 0.0
    return vectors
