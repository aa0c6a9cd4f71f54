"""Input that is easy to get wrong gives the right answer, or an error that names the argument."""

import tracemalloc

import numpy as np
import pytest

from tests.kernels.applications.running import prepared, solve, variants_of
from tests.kernels.families import applications as problems
from tests.kernels.problems import DTYPES, WORKLOADS

pytestmark = pytest.mark.slow

FAR_APART = np.float32([[0], [4096]])  # so far that float32 cannot tell |x|^2 + |y|^2 from 2 x.y


@pytest.fixture
def random():
    return np.random.default_rng(0)


def two_tight_groups(random, count, axes):
    return (random.integers(8, size=(count, axes)) / 16 + FAR_APART[np.arange(count) % 2]).astype(np.float32)


@variants_of("pairwise_distance")
def test_coincident_points_are_at_distance_zero(name, random):
    points = two_tight_groups(random, 70, 3)
    problem = problems.pairwise_distance_of(points, points.copy())
    distances = solve("pairwise_distance", name, problem)["distances"]
    np.testing.assert_allclose(distances, problem.expected["distances"], rtol=1e-6, atol=0)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(
    ("workload", "name"),
    [
        (workload, name)
        for workload in ("l2_norm", "pairwise_distance")
        for name in WORKLOADS[workload].variants
    ],
)
def test_lengths_whose_squares_are_out_of_range(workload, name, side, dtype, random):
    problem = WORKLOADS[workload].problem(random, WORKLOADS[workload].sizes[3], dtype)
    for values in (*problem.inputs.values(), *problem.expected.values()):
        values *= 2.0 ** (side * np.finfo(dtype).maxexp * 3 // 4)
    solve(workload, name, problem)


@pytest.mark.filterwarnings("ignore:overflow")
@variants_of("pairwise_distance")
@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e30])
def test_an_odd_point_changes_only_its_own_distances(name, odd, random):
    problem = problems.pairwise_distance_problem(random, (19, 21, 3), "float32")
    problem.inputs["second"][4, 1] = problem.expected["distances"][:, 4] = odd
    launch, read = prepared("pairwise_distance", name, problem)
    launch()
    np.testing.assert_allclose(read()["distances"], problem.expected["distances"], rtol=1e-5)


@variants_of("dbscan")
@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e30])
def test_an_odd_point_is_noise_and_leaves_the_clusters(name, odd, random):
    points = problems.dbscan_problem(random, (67, 4), "float32").inputs["points"]
    points[4, 1] = odd
    result = solve("dbscan", name, problems.dbscan_of(points, 2.0, 4))
    assert result["labels"][4] == -1 < result["labels"].max()


@variants_of("kmeans")
def test_a_nan_gives_no_assignment_beyond_the_centroids(name, random):
    problem = problems.kmeans_problem(random, (131, 5, 4), "float32")
    problem.inputs["points"][[2, 40], 1] = np.nan
    launch, read = prepared("kmeans", name, problem)
    launch()
    assert set(read()["assignments"]) <= set(range(-1, 5))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("workload", "changed"), [("black_scholes", "maturity"), ("rambo", "polar")])
def test_plain_python_gives_nan_where_the_other_styles_do(workload, changed, random):
    problem = WORKLOADS[workload].problem(random, WORKLOADS[workload].sizes[1], "float64")
    problem.inputs[changed].flat[3] = -1
    results = []
    for name in ("cpu/python", "cpu/numpy"):
        launch, read = prepared(workload, name, problem)
        launch()
        results.append(np.stack(list(read().values())))
    assert np.isnan(results[0]).sum() == 2
    np.testing.assert_allclose(*results, atol=1e-12)


@variants_of("knn")
def test_neighbours_are_right_far_from_the_origin(name, random):
    training, queries = two_tight_groups(random, 90, 3), two_tight_groups(random, 40, 3)
    solve("knn", name, problems.knn_of(training, random.integers(3, size=90), queries, k=5))


@variants_of("knn")
def test_among_coincident_points_the_earlier_vote_and_the_lower_label_wins(name):
    points = np.ones((9, 3), np.float32)
    problem = problems.knn_of(points, np.array([2, 2, 1, 1, 5, 0, 0, 0, 0]), points[:2].copy(), k=5)
    assert solve("knn", name, problem)["predictions"].tolist() == [1, 1]


@variants_of("kmeans")
def test_an_empty_cluster_keeps_its_centroid(name):
    points = np.float32([[3, 3], [3, 3], [9, 9], [2, 2], [4, 4], [11, 11]])
    result = solve("kmeans", name, problems.kmeans_of(points, 3, 4))
    assert result["counts"].tolist() == [4, 0, 2]
    assert result["centroids"].tolist() == [[3, 3], [3, 3], [10, 10]]


@variants_of("dbscan")
@pytest.mark.parametrize("eps", [0, 1 / 16])
def test_clusters_of_coincident_points_far_from_the_origin(name, eps, random):
    result = solve("dbscan", name, problems.dbscan_of(two_tight_groups(random, 150, 2), eps, 3))
    assert result["clusters"][0] > 1


@variants_of("dbscan")
def test_a_shuffled_chain_is_one_cluster(name, random):
    points = random.permutation(np.float32([[step, 0] for step in range(300)]))
    assert not solve("dbscan", name, problems.dbscan_of(points, 1.0, 3))["labels"].any()


@variants_of("pca")
def test_data_far_from_the_origin_and_a_constant_column(name, random):
    data = (random.integers(-64, 64, (256, 4)) * [4, 2, 1, 0] + 4096).astype(np.float32)
    solve("pca", name, problems.pca_of(data, 2))


@pytest.mark.parametrize("columns", [48, 40])
def test_distances_that_bypass_the_cache(monkeypatch, random, columns):
    monkeypatch.setattr("kernelzoo.applications.pairwise_distance._numba.CACHE_BYTES", 0)
    solve(
        "pairwise_distance",
        "cpu/numba",
        problems.pairwise_distance_problem(random, (19, columns, 3), "float32"),
    )


@pytest.mark.parametrize(
    ("workload", "changes", "message"),
    [
        ("knn", {"k": 24}, "k is 24; expected at most the 23 points of training"),
        ("knn", {"k": 0}, "k is 0"),
        ("knn", {"k": 2.5}, "k is 2.5"),
        (
            "knn",
            {"queries": np.ones((19, 4), np.float32)},
            r"queries has shape \(19, 4\); expected \(19, 3\)",
        ),
        ("knn", {"labels": np.ones(23, np.int64)}, "labels has dtype int64; expected int32"),
        ("kmeans", {"iterations": 0}, "iterations is 0"),
        ("kmeans", {"points": np.ones((4, 2), np.float32)}, "centroids has 5 rows; expected at most the 4"),
        ("dbscan", {"eps": -1}, "eps is -1"),
        ("dbscan", {"eps": np.nan}, "eps is nan"),
        ("dbscan", {"eps": 1e30}, r"eps is 1e\+30"),
        ("dbscan", {"min_points": 0}, "min_points is 0"),
        ("pca", {"data": np.ones((1, 7), np.float32)}, "data has shape .* two rows or more"),
        ("pca", {"data": np.ones((67, 1), np.float32)}, "components has shape"),
    ],
)
def test_a_refusal_names_the_argument(workload, changes, message, random):
    problem = WORKLOADS[workload].problem(random, WORKLOADS[workload].sizes[3], "float32")
    problem.scalars.update(changes)
    with pytest.raises(ValueError, match=f"^{message}"):
        prepared(workload, "cpu/numpy", problem)


def test_the_c_source_refuses_a_ranking_that_private_memory_cannot_hold(random):
    with pytest.raises(ValueError, match=r"^k is 1025; expected at most 1024"):
        prepared("knn", "opencl/kernel", problems.knn_problem(random, (1030, 1, 1025), "float32"))


@pytest.mark.parametrize("name", ["cpu/numpy", "cpu/numba"])
@pytest.mark.parametrize(
    ("workload", "size"), [("gpairs", (3000, 3000, 2)), ("knn", (3000, 3000, 5)), ("dbscan", (3000, 5))]
)
def test_no_table_of_all_pairs_is_held(workload, size, name, random, monkeypatch):
    monkeypatch.setattr("kernelzoo.applications._shared.blocks._HOST_BLOCK_BYTES", 2**18)
    problem = WORKLOADS[workload].problem(random, size, "float32")
    solve(workload, name, problem)
    tracemalloc.start()
    prepared(workload, name, problem)[0]()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3000 * 3000 / 2  # half a byte a pair
