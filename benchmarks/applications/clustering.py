"""Clustering. Its checks accept any way of settling a tie, and any numbering of DBSCAN's clusters."""

import numpy as np

from kernelwatch import Cost

from ..common import FINITE_PROBES
from .base import BASIC, FROM_C, Arrays, Values, _Application
from .neighbours import square_blocks, tie_width


class Kmeans(_Application):
    """Ten centroids in a plane. Sizes are points x iterations."""

    variants = [*BASIC, *FROM_C]
    sizes = {"tiny": "200x5", "S": "4096x10", "styles": "262144x30", "M": "1048576x30", "L": "2097152x30"}
    tags = ["applications", "compute"]
    tolerance = 4
    probes = FINITE_PROBES  # a point that is not finite has no nearest centroid
    clusters, axes = 10, 2
    drift_margin = 3

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        points = self.input("points", lambda rng: rng.uniform(1, 5, (self.n, self.axes)))
        assignments = self.output("assignments", self.n, self.integer_dtype)
        centroids = self.output("centroids", (self.clusters, self.axes))
        counts = self.output("counts", self.clusters, self.integer_dtype)
        self.prepare("kmeans", points, assignments, centroids, counts, self.shape[1])

    def time_kmeans(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, points: Values) -> Arrays:
        """A tie that goes the other way moves two centroids, and every later boundary.

        Runs that lean towards the lower, and then the higher centroid show how far. `slack` is the
        distance by which that lets a point miss its nearest centroid; without ties it is only rounding.
        """
        rounding = 2 * self.epsilon * np.abs(points).max()
        lean = rounding * np.arange(self.clusters)
        exact, *leaning = (self._lloyd(points, side * lean) for side in (0, 1, -1))
        drift = max(np.abs(run["previous"] - exact["previous"]).max() for run in leaning)
        return exact | {"slack": np.array(2 * rounding + self.drift_margin * drift)}

    def nearest_reference(self, result: Arrays, reference: Arrays, points: Values) -> Arrays:
        """The centroids and counts must be exactly those of the accepted assignments."""
        choices = result["assignments"].clip(0, self.clusters - 1), reference["assignments"]
        chosen_distance, least_distance = (
            np.linalg.norm(points - reference["previous"][each], axis=1) for each in choices
        )
        return self._clusters_of(
            points,
            np.where(chosen_distance <= least_distance + reference["slack"], *choices),
            reference["previous"],
        )

    def _lloyd(self, points: Values, lean: Values) -> Arrays:
        state = {"centroids": points[: self.clusters]}
        for _ in range(self.shape[1]):
            blocks = square_blocks(points, state["centroids"])
            nearest = np.concatenate([(np.sqrt(squares) + lean).argmin(axis=1) for _, squares in blocks])
            state = self._clusters_of(points, nearest, state["centroids"])
        return state

    def _clusters_of(self, points: Values, assignments: Values, previous: Values) -> Arrays:
        counts = np.bincount(assignments, minlength=self.clusters)
        offsets = [
            np.bincount(assignments, column, self.clusters) for column in (points - previous[assignments]).T
        ]
        centroids = previous + (offsets / np.maximum(counts, 1)).T
        return {"assignments": assignments, "centroids": centroids, "counts": counts, "previous": previous}

    def cost(self) -> Cost:
        n, iterations = self.shape
        moved = n * (self.axes + 1) * self.dtype.itemsize
        return Cost(
            flops=(3 * self.clusters + 1) * self.axes * n * iterations, bytes=moved, scratch=3 * moved
        )


class Dbscan(_Application):
    """Ten standardised blobs in ten dimensions. The size is the number of points."""

    variants = [*BASIC, *FROM_C]
    sizes = {"tiny": "300", "S": "1024", "styles": "16384", "M": "8192", "L": "16384"}
    tags = ["applications", "compute"]
    blobs, axes, eps, min_points = 10, 10, 0.6, 20

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        points = self.input("points", self._draw_blobs)
        labels, clusters = (
            self.output("labels", self.n, self.integer_dtype),
            self.output("clusters", 1, self.integer_dtype),
        )
        self.prepare("dbscan", points, labels, clusters, self.eps, self.min_points)

    def _draw_blobs(self, rng: np.random.Generator) -> Values:
        blobs = np.clip(self.n // 50, 1, self.blobs)  # a smaller blob would have no core point
        centres = rng.uniform(-10, 10, (blobs, self.axes))
        points = centres[rng.permutation(self.n) % blobs] + rng.standard_normal((self.n, self.axes))
        return np.asarray((points - points.mean(axis=0)) / (points.std(axis=0) if self.n > 1 else 1))

    def time_dbscan(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, points: Values) -> Arrays:
        """The clustering with every tie out of reach and, as `far_...`, with every tie within it."""
        width = tie_width(points, self.epsilon)
        near, far = (self._cluster(points, self.eps**2 * (1 + side * width)) for side in (-1, 1))
        return near | {f"far_{name}": values for name, values in far.items()}

    def nearest_reference(self, result: Arrays, reference: Arrays, points: Values) -> Arrays:
        """Each point may be as in either clustering, under the result's numbering."""
        reported = result["labels"]
        far = {name.removeprefix("far_"): values for name, values in reference.items() if "far_" in name}
        base = far if result["clusters"] == far["clusters"] else reference
        sides = [side for side in (reference, far) if side["clusters"] == base["clusters"]]
        closest = [_renumbered(side, reported) for side in sides]
        return {
            "labels": np.where(closest[0] == reported, reported, closest[-1]),
            "clusters": base["clusters"],
        }

    def _cluster(self, points: Values, limit: float) -> Arrays:
        """With the `core` points, and `borders`: each other point with a cluster that it may join."""
        from scipy.sparse import csr_array, vstack
        from scipy.sparse.csgraph import connected_components

        within = vstack([csr_array(squares <= limit) for _, squares in square_blocks(points, points)], "csr")
        is_core = np.diff(within.indptr) >= self.min_points
        core, others = np.flatnonzero(is_core), np.flatnonzero(~is_core)
        labels = np.full(len(points), -1)
        clusters, labels[core] = connected_components(within[core][:, core], directed=False)
        rows, columns = within[others][:, core].nonzero()
        borders = np.stack([others[rows], labels[core[columns]]])
        labels[borders[0]] = borders[1]
        return {"labels": labels, "clusters": np.array([clusters]), "core": core, "borders": borders}

    def cost(self) -> Cost:
        """The operations of comparing every pair once, which a search can undercut."""
        (n,) = self.shape
        moved = n * (self.axes + 1) * self.dtype.itemsize
        return Cost(flops=3 * self.axes * n * n / 2, bytes=moved, scratch=3 * moved)


def _renumbered(clustering: Arrays, reported: Values) -> Values:
    """Its labels, in the numbering of `reported` if that is a permutation, and with its choice of borders."""
    labels, core, (borders, joinable) = clustering["labels"], clustering["core"], clustering["borders"]
    in_order = np.arange(clustering["clusters"][0])
    numbers = reported[core[np.unique(labels[core], return_index=True)[1]]]
    numbers = np.append(numbers if np.array_equal(np.sort(numbers), in_order) else in_order, -1)
    renumbered = numbers[labels]
    joined = borders[numbers[joinable] == reported[borders]]
    renumbered[joined] = reported[joined]
    return np.asarray(renumbered)
