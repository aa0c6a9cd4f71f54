"""The shortcut that finds only the leading eigenvectors, on spectra that trouble inverse iteration."""

import numpy as np
import pytest

from kernelzoo.applications.pca._spectrum import _by_bisection, solver

leading = solver()
SIZE = 41
SPECTRA = {
    "distinct": np.arange(SIZE, 0, -1.0),
    "tied": np.repeat([3.0, 1.0], [3, SIZE - 3]),
    "nearly tied": 1 - 1e-15 * np.arange(SIZE),
    "rank one": np.eye(SIZE)[0],
    "graded": 0.1 ** np.arange(SIZE),
    "zero": np.zeros(SIZE),
}


@pytest.mark.parametrize("values", SPECTRA.values(), ids=SPECTRA)
@pytest.mark.parametrize("is_rotated", [True, False], ids=["dense", "diagonal"])
def test_the_values_and_vectors_are_those_of_the_matrix(values, is_rotated):
    basis = (
        np.linalg.qr(np.random.default_rng(0).normal(size=(SIZE, SIZE)))[0] if is_rotated else np.eye(SIZE)
    )
    matrix, limit = basis * values @ basis.T, 32 * np.finfo(float).eps
    for scale in (1e-250, 1, 1e250):
        for count in (1, 5, 6, SIZE):
            found, vectors = leading(np.triu(matrix) * scale, count)
            assert np.abs(found / scale - values).max() <= limit * values[0]
            assert np.abs(vectors.T @ vectors - np.eye(count)).max() <= limit
            assert np.abs(matrix @ vectors - vectors * values[:count]).max() <= limit * values[0]


@pytest.mark.parametrize("size", [8, 13, 128, 384])
def test_the_shortcut_serves_an_ordinary_covariance(size):
    matrix = np.cov(np.random.default_rng(0).normal(size=(size, 200)))
    values, vectors = _by_bisection(matrix, 1)
    limit = 32 * np.finfo(float).eps * values[0]
    assert np.abs(values - np.linalg.eigvalsh(matrix)[::-1]).max() <= limit
    assert np.abs(matrix @ vectors - vectors * values[0]).max() <= limit
