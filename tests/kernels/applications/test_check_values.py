"""dpbench's inputs at preset S, in float64, against the values that its own implementations give."""

import numpy as np
import pytest
from numpy.random import RandomState
from sklearn.datasets import make_blobs, make_regression

from tests.kernels.applications.running import solve, variants_of
from tests.kernels.families import applications as problems

pytestmark = [pytest.mark.slow, pytest.mark.long]


@variants_of("rambo")
def test_rambo(name):
    u1, u2, u3, u4 = RandomState(777).random_sample((2**15, 4, 4)).transpose(2, 0, 1).copy()
    result = solve("rambo", name, problems.rambo_of(u1, u2, u3 * u4))
    assert result["momenta"].sum() == pytest.approx(261221.7019, abs=5e-5)


@variants_of("l2_norm")
def test_l2_norm(name):
    result = solve("l2_norm", name, problems.l2_norm_of(RandomState(777777).random_sample((2**15, 3))))
    assert result["norms"].sum() == pytest.approx(31455.29893, abs=5e-6)


@variants_of("pairwise_distance")
def test_pairwise_distance(name):
    problem = problems.pairwise_distance_of(*RandomState(7777777).random_sample((2, 1024, 3)))
    assert solve("pairwise_distance", name, problem)["distances"].sum() == pytest.approx(
        691634.5994, abs=5e-5
    )


@variants_of("gpairs")
def test_gpairs(name):
    random, inputs = RandomState(1234), {}
    for side in ("first", "second"):
        inputs[side] = random.standard_normal((3, 128)).T.copy()
        weights = random.random_sample(128)
        inputs[f"{side}_weights"] = weights / weights.sum()
    problem = problems.gpairs_of(**inputs, squared_radii=np.geomspace(0.1, 50, 20) ** 2)
    counts = solve("gpairs", name, problem)["counts"]
    assert [counts[0], counts[-1], counts.sum()] == pytest.approx([9.60605816e-05, 1, 10.3319327], rel=5e-9)


@variants_of("knn")
def test_knn(name):
    training, labels = RandomState(0).random_sample((1024, 16)), RandomState(0).randint(3, size=1024)
    problem = problems.knn_of(training, labels, RandomState(777777).random_sample((1024, 16)), k=5)
    assert np.bincount(solve("knn", name, problem)["predictions"]).tolist() == [525, 323, 176]


@variants_of("kmeans")
def test_kmeans(name):
    result = solve("kmeans", name, problems.kmeans_of(RandomState(7777777).uniform(1, 5, (4096, 2)), 10, 10))
    assert result["counts"].tolist() == [463, 328, 406, 472, 436, 424, 321, 313, 428, 505]
    assert result["centroids"].sum() == pytest.approx(58.25543924, abs=5e-9)


@variants_of("dbscan")
def test_dbscan(name):
    points, _ = make_blobs(1024, 10, centers=10, random_state=777777)
    problem = problems.dbscan_of((points - points.mean(axis=0)) / points.std(axis=0), 0.6, 20)
    result = solve("dbscan", name, problem)
    assert (result["clusters"][0], (result["labels"] == -1).sum()) == (10, 76)


@variants_of("pca", but=["cpu/python"])  # its rotations take a minute at this size
def test_pca(name):
    data = np.ascontiguousarray(make_regression(1024, 128, random_state=0)[0])
    problem = problems.pca_of(data, 2)
    # The two vectors are as uncertain as their eigenvalues are close.
    gap = np.abs(np.diff(problem.expected["eigenvalues"][:3])).min() / problem.expected["eigenvalues"][0]
    largest = {
        output: np.abs(problem.expected[output]).max() / gap for output in ("projection", "components")
    }
    problem.largest.update(largest)
    eigenvalues = solve("pca", name, problem)["eigenvalues"]
    assert eigenvalues[:3] == pytest.approx([1.8112183, 1.74194677, 1.72433002], abs=5e-8)
