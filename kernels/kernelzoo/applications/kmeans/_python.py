"""k-means in plain loops."""

from statistics import fmean

from kernelzoo.applications._shared.plain import square_between
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device, points: Array, assignments: Array, centroids: Array, counts: Array, iterations: int
) -> Launch:
    def launch() -> None:
        rows = points.tolist()
        means = rows[: len(centroids)]
        for _ in range(iterations):
            clusters: list[list[list[float]]] = [[] for _ in means]
            for i, point in enumerate(rows):
                squares = [square_between(point, mean) for mean in means]
                assignments[i] = nearest = squares.index(min(squares))
                clusters[nearest].append(point)
            for c, members in enumerate(clusters):
                counts[c] = len(members)
                if members:
                    means[c] = [fmean(column) for column in zip(*members, strict=True)]
        centroids[:] = means

    return launch
