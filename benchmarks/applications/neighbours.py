"""Applications that decide by distances. A decision within rounding of a tie may go either way."""

import itertools
from collections.abc import Iterator

import numpy as np

from kernelwatch import Cost, WrongResultError

from ..common import FINITE_PROBES
from .base import BASIC, FROM_C, Arrays, Values, _Application

_BLOCK = 2**20  # distances held at once


def square_blocks(first: Values, second: Values) -> Iterator[tuple[slice, Values]]:
    """The squared distances, a block of rows at a time."""
    from scipy.spatial.distance import cdist

    rows = max(1, _BLOCK // len(second))
    for start in range(0, len(first), rows):
        yield slice(start, start + rows), cdist(first[start : start + rows], second, "sqeuclidean")


def tie_width(points: Values, epsilon: float) -> float:
    """The relative error that rounding can leave in a squared distance, and in its reference."""
    return float((points.shape[1] + 3) * epsilon)


class Gpairs(_Application):
    """Weighted counts of the pairs within 20 radii. The size is the number of points in each set."""

    variants = [*BASIC, *FROM_C, "cuda/numba"]
    sizes = {"tiny": "40", "S": "128", "styles": "8192", "M": "8192", "L": "524288"}
    tags = ["applications", "compute"]
    tolerance = 8
    radii = np.geomspace(0.1, 50, 20)

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)

        def draw_weights(rng: np.random.Generator) -> Values:
            weights = rng.random(self.n)
            return np.asarray(weights / weights.sum())

        sets = []
        for name in ("first", "second"):
            sets.append(self.input(name, lambda rng: rng.standard_normal((self.n, 3))))
            sets.append(self.input(f"{name}_weights", draw_weights))
        squared_radii = self.input("squared_radii", lambda _: self.radii**2)
        self.prepare("gpairs", *sets, squared_radii, self.output("counts", self.radii.size))

    def time_gpairs(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(
        self,
        first: Values,
        first_weights: Values,
        second: Values,
        second_weights: Values,
        squared_radii: Values,
    ) -> Arrays:
        """The least and the most that each count is, however ties are settled, and its negative terms."""
        width = tie_width(first, self.epsilon)
        limits = np.outer([1 - width, 1 + width], squared_radii)
        # Each has the counts with every tie outside its radius, and then with every tie inside.
        gains, losses = np.zeros((2, *limits.shape))
        # A point that is not finite lies within no radius, and a tree refuses it.
        kept = np.isfinite(first).all(axis=1), np.isfinite(second).all(axis=1)
        for signs in itertools.product((1, -1), repeat=2):
            weights = (
                (signs[0] * first_weights[kept[0]]).clip(0),
                (signs[1] * second_weights[kept[1]]).clip(0),
            )
            if all(each.any() for each in weights):
                total = gains if signs[0] == signs[1] else losses
                total += _counts(first[kept[0]], second[kept[1]], weights, limits)
        return {"counts": gains[0] - losses[1], "most": gains[1] - losses[0], "losses": losses[1]}

    def nearest_reference(self, result: Arrays, reference: Arrays, **inputs: Values) -> Arrays:
        """Each count is also judged by its own terms, since the first is a ten-thousandth of the last."""
        reported = result["counts"]
        nearest = np.clip(reported, reference["counts"], reference["most"])
        sizes = np.abs(nearest + 2 * reference["losses"])
        for b in np.flatnonzero(np.abs(reported - nearest) > self.tolerance * self.epsilon * sizes):
            error = float(abs(reported[b] - nearest[b]) / (sizes[b] or abs(reported[b])))
            raise WrongResultError(f"counts is wrong: {reported[b]} at [{b}] should be {nearest[b]}", error)
        return {"counts": nearest}

    def cost(self) -> Cost:
        (n,) = self.shape
        array = n * self.dtype.itemsize
        return Cost(
            flops=(8 + 2 * self.radii.size) * n * n, bytes=8 * array, scratch=2 * self.radii.size * array
        )


def _counts(first: Values, second: Values, weights: tuple[Values, Values], limits: Values) -> Values:
    """The sums of positive weights within each of the squared radii `limits`."""
    from scipy.spatial import KDTree

    radii, places = np.unique(np.sqrt(np.maximum(limits, 0)), return_inverse=True)
    trees = KDTree(first), KDTree(second)
    # A tree adds its pairs one after another. Weights in whole pieces make those sums exact.
    counts = sum(
        trees[0].count_neighbors(trees[1], radii, weights=pair, cumulative=False).cumsum()
        for pair in itertools.product(*map(_pieces, weights))
    )
    return np.where(limits >= 0, np.asarray(counts)[places].reshape(limits.shape), 0)


def _pieces(weights: Values) -> tuple[Values, Values]:
    """Multiples of about 2^-26 of their sum, whose products add up exactly, and the small remainders."""
    unit = 2.0 ** (np.frexp(weights.sum())[1] - 26)
    coarse = np.round(weights / unit) * unit
    return coarse, weights - coarse


class Knn(_Application):
    """Three classes, by the 5 nearest of 1024 points in 16 dimensions. The size is the number of queries."""

    variants = [*BASIC, *FROM_C, "cuda/numba"]
    sizes = {"tiny": "20", "S": "1024", "styles": "65536", "M": "8388608", "L": "16777216"}
    tags = ["applications", "compute"]
    probes = FINITE_PROBES  # a point that is not finite has no nearest neighbours
    training_points, axes, classes, k = 1024, 16, 3, 5

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        training = self.input("training", lambda rng: rng.random((self.training_points, self.axes)))
        labels = self.input(
            "labels", lambda rng: rng.integers(self.classes, size=self.training_points), self.integer_dtype
        )
        queries = self.input("queries", lambda rng: rng.random((self.n, self.axes)))
        self.prepare(
            "knn", training, labels, queries, self.output("predictions", self.n, self.integer_dtype), self.k
        )

    def time_knn(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, training: Values, labels: Values, queries: Values) -> Arrays:
        """With `allowed`: for each query and class, whether some way of settling its ties predicts that."""
        predictions = np.empty(len(queries), int)
        allowed = np.zeros((len(queries), self.classes), bool)
        width, members = 2 * tie_width(training, self.epsilon), np.eye(self.classes)[labels]
        all_ballots = np.argwhere(np.indices([self.k + 1] * self.classes).sum(axis=0) == self.k)
        for rows, squares in square_blocks(queries, training):
            last = np.partition(squares, self.k - 1, axis=1)[:, self.k - 1, None]
            votes = (squares <= last * (1 + width)) @ members
            predictions[rows] = votes.argmax(axis=1)
            for row in np.flatnonzero(votes.sum(axis=1) > self.k):
                sure = squares[row] < last[row] * (1 - width)
                ballots = all_ballots[
                    ((all_ballots >= sure @ members) & (all_ballots <= votes[row])).all(axis=1)
                ]
                winners = ballots.argmax(axis=1)
                allowed[rows.start + row, winners], predictions[rows.start + row] = True, winners[0]
        return {"predictions": predictions, "allowed": allowed}

    def nearest_reference(self, result: Arrays, reference: Arrays, **inputs: Values) -> Arrays:
        reported = result["predictions"].clip(0, self.classes - 1)
        is_allowed = reference["allowed"][np.arange(len(reported)), reported]
        return {"predictions": np.where(is_allowed, reported, reference["predictions"])}

    def cost(self) -> Cost:
        (n,) = self.shape
        moved = (n + self.training_points) * (self.axes + 1) * self.dtype.itemsize
        return Cost(flops=3 * self.axes * self.training_points * n, bytes=moved, scratch=3 * moved)
