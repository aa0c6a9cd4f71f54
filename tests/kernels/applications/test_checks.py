"""The timing classes accept what is arbitrary in a result, and nothing more."""

import numpy as np
import pytest

from benchmarks.applications.clustering import Dbscan, Kmeans
from benchmarks.applications.neighbours import Gpairs, Knn
from benchmarks.applications.pca import Pca
from kernelwatch.model.cases import Case
from kernelwatch.model.sources import TIMING_CLASSES
from support.trials import measure_here

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])


def status(owner, dtype, edit=None, draws=None, arguments=None, size=None):
    """Of NumPy's variant, with other inputs, other arguments, or its results edited afterwards."""
    method = next(name for name in vars(owner) if name.startswith("time_"))

    def edited(self, *params):
        self.launch()
        if edit:
            edit(**self._operands.results)

    def drawn(self, name, draw, dtype=None):
        return owner.input(self, name, (draws or {}).get(name, draw), dtype)

    def prepare(self, workload, *given):
        owner.prepare(self, workload, *(arguments or tuple)(given))

    planted = type("Planted", (owner,), {method: edited, "input": drawn, "prepare": prepare})
    case = Case(method, 0, "planted", "cpu/numpy", dtype, size or owner.sizes["S"], source=TIMING_CLASSES)
    return measure_here(planted, case).status


def with_last(value):
    return lambda given: (*given[:-1], value)


def test_an_eigenvector_may_change_its_sign_but_only_with_its_projection(dtype):
    def flip(*names):
        return lambda **results: [np.negative(results[name][:, 1], out=results[name][:, 1]) for name in names]

    assert status(Pca, dtype, flip("components", "projection")) == "ok"
    assert status(Pca, dtype, flip("components")) == "wrong"


@pytest.mark.parametrize("angle", [0.003, np.pi / 2])
def test_eigenvectors_may_not_be_mixed(dtype, angle):
    def rotate(projection, eigenvalues, components):
        for each in (projection, components):
            each[:] = each @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]

    assert status(Pca, dtype, rotate) == "wrong"


def test_clusters_may_be_renumbered_but_not_joined_split_or_trimmed(dtype):
    def reverse(labels, clusters):
        labels[labels >= 0] = clusters[0] - 1 - labels[labels >= 0]

    def join(labels, clusters):
        labels[labels == clusters[0] - 1] = 0
        clusters -= 1

    def move_one(labels, clusters):
        labels[np.flatnonzero(labels == 0)[-1]] = 1

    def adopt_noise(labels, clusters):
        labels[labels.argmin()] = 0

    def drop_one(labels, clusters):
        labels[labels.argmax()] = -1

    assert status(Dbscan, dtype, reverse) == "ok"
    assert {status(Dbscan, dtype, edit) for edit in (join, move_one, adopt_noise, drop_one)} == {"wrong"}
    assert status(Dbscan, dtype, arguments=with_last(Dbscan.min_points + 1)) == "wrong"


@pytest.mark.parametrize(("label", "expected"), [(0, "ok"), (1, "ok"), (2, "wrong"), (-1, "wrong")])
def test_a_point_between_two_clusters_may_join_either(dtype, label, expected):
    def three_clusters_and_a_border(random):
        line = np.concatenate([[0], *(np.repeat([side * 0.5, side], [1, 30]) for side in (-1, 1)), [9] * 30])
        return line[:, None] * np.eye(Dbscan.axes)[0] + random.uniform(0, 1e-3, (line.size, Dbscan.axes))

    def relabel(labels, clusters):
        labels[0] = label

    assert status(Dbscan, dtype, relabel, {"points": three_clusters_and_a_border}, size="93") == expected


@pytest.mark.parametrize(("label", "expected"), [(0, "ok"), (1, "ok"), (2, "wrong")])
def test_a_tie_for_the_last_neighbour_may_go_either_way(dtype, label, expected):
    def ladder(random):  # seen from the origin, the fifth and sixth are equally far
        steps = np.concatenate([[1, 2, 3, 4, 5, -5], random.uniform(6, 9, Knn.training_points - 6)])
        return steps[:, None] * np.eye(Knn.axes)[0]

    draws = {
        "training": ladder,
        "labels": lambda _: np.concatenate([[0, 1] * 3, [2] * (Knn.training_points - 6)]),
        "queries": lambda _: np.zeros((4, Knn.axes)),
    }
    assert status(Knn, dtype, lambda predictions: predictions.fill(label), draws, size="4") == expected


def test_another_k_is_wrong(dtype):
    assert status(Knn, dtype, arguments=with_last(Knn.k + 1)) == "wrong"


@pytest.mark.parametrize("preset", ["S", "styles"])
def test_a_missing_iteration_is_wrong(dtype, preset):
    size = Kmeans.sizes[preset]
    assert status(Kmeans, dtype, arguments=with_last(int(size.split("x")[1]) - 1), size=size) == "wrong"


def test_centroids_must_be_the_means_of_the_assignments(dtype):
    def nudge(assignments, centroids, counts):
        centroids[3, 0] += 1e-5

    assert status(Kmeans, dtype, nudge) == "wrong"


@pytest.mark.parametrize(("count", "expected"), [(0, "ok"), (1, "ok"), (1.001, "wrong")])
def test_a_pair_on_a_radius_may_count_or_not(dtype, count, expected):
    draws = {
        "first": lambda _: np.zeros((1, 3)),
        "second": lambda rng: rng.choice([0.1, -0.1], (1, 3)) / 3**0.5,
    }

    def recount(counts):
        counts[0] = count

    assert status(Gpairs, dtype, recount, draws, size="1") == expected


def test_a_small_count_is_judged_by_its_own_size(dtype):
    def nudge(counts):
        counts[1] *= 1 + 100 * np.finfo(dtype).eps

    assert status(Gpairs, dtype, nudge) == "wrong"


@pytest.mark.parametrize(
    ("owner", "draws", "size"),
    [
        (Knn, {"training": lambda _: np.ones((Knn.training_points, Knn.axes))}, "4"),  # all 1024 are tied
        (Pca, {"data": lambda rng: np.full((30, 5), rng.integers(999) / 8)}, "30x5"),
        (Pca, {}, "2x5"),
        (Dbscan, {}, "7"),
        (Gpairs, {"first_weights": lambda rng: rng.normal(size=40)}, "40"),
        (Gpairs, {"squared_radii": lambda rng: rng.integers(-2, 9, 20) / 1}, "40"),
    ],
)
def test_the_references_take_the_inputs_of_probes(dtype, owner, draws, size):
    assert status(owner, dtype, draws=draws, size=size) == "ok"


def test_python_runs_only_at_the_tiny_size(dtype):
    case = Case("time_knn", 0, "knn", "cpu/python", dtype, Knn.sizes["M"], source=TIMING_CLASSES)
    assert "only in the preset tiny" in measure_here(Knn, case).reason
