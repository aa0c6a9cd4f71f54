"""Points lie on a small grid where that makes ties, which every variant must settle by the same rule."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from kernelzoo.applications import (
    black_scholes,
    dbscan,
    gpairs,
    kmeans,
    knn,
    l2_norm,
    pairwise_distance,
    pca,
    rambo,
)
from tests.kernels.families import Problem, Workload

BASIC = ("cpu/python", "cpu/numpy", "cpu/numba", "cuda/cupy", "sycl/dpnp")
WITH_C = (*BASIC, "opencl/kernel", "cuda/kernel", "sycl/native")
EVERY = (*WITH_C, "cpu/numba-array", "cuda/numba", "sycl/dpex-array", "sycl/dpex-prange", "sycl/dpex-kernel")
RATE, VOLATILITY = 0.1, 0.2


def option_prices(price, strike, maturity, rate=RATE, volatility=VOLATILITY):
    price, strike, maturity = (np.asarray(values, float) for values in (price, strike, maturity))
    width = volatility * np.sqrt(maturity)
    upper = (np.log(price / strike) + (rate + volatility**2 / 2) * maturity) / width
    lower = upper - width  # so that the two share their rounding error, which then cancels in the price
    discounted = strike * np.exp(-rate * maturity)
    call = price * ndtr(upper) - discounted * ndtr(lower)
    return {"call": call, "put": call - price + discounted}


def black_scholes_problem(random, size, dtype):
    ranges = {"price": (10, 50), "strike": (10, 50), "maturity": (1, 2)}
    inputs = {name: random.uniform(*bounds, size).astype(dtype) for name, bounds in ranges.items()}
    # A handful of options may all be nearly worthless, so the scale is the largest price in the ranges.
    largest = {"call": option_prices(50, 10, 2)["call"], "put": option_prices(10, 50, 1)["put"]}
    scalars = {"rate": RATE, "volatility": VOLATILITY}
    return Problem(inputs, option_prices(**inputs), scalars, tolerance=8, largest=largest)


def rambo_of(polar, azimuth, product):
    u, angle, energy = polar.astype(float), 2 * np.pi * azimuth.astype(float), -np.log(product.astype(float))
    across = energy * np.sqrt(4 * u * (1 - u))
    momenta = np.stack(
        [energy, across * np.sin(angle), across * np.cos(angle), energy * (2 * u - 1)], axis=-1
    )
    return Problem({"polar": polar, "azimuth": azimuth, "product": product}, {"momenta": momenta}, {}, 8)


def l2_norm_of(points):
    return Problem({"points": points}, {"norms": np.linalg.norm(points.astype(float), axis=1)}, {}, 3)


def pairwise_distance_of(first, second):
    return Problem({"first": first, "second": second}, {"distances": cdist(first, second)}, {}, 16)


def gpairs_of(**inputs):
    squares = cdist(inputs["first"], inputs["second"], "sqeuclidean")
    weights = np.outer(inputs["first_weights"].astype(float), inputs["second_weights"])
    counts = np.array([weights[squares <= limit].sum() for limit in inputs["squared_radii"]])
    return Problem(inputs, {"counts": counts}, {}, 8)


def knn_of(training, labels, queries, k):
    nearest = cdist(queries, training, "sqeuclidean").argsort(axis=1, kind="stable")[:, :k]
    tallies = (np.unique(votes, return_counts=True) for votes in labels[nearest])
    predictions = np.array([values[counts.argmax()] for values, counts in tallies])
    inputs = {"training": training, "labels": labels.astype(f"i{training.itemsize}"), "queries": queries}
    return Problem(inputs, {"predictions": predictions}, {"k": k}, 0)


def kmeans_of(points, clusters, iterations):
    centroids = points[:clusters].astype(float)
    for _ in range(iterations):
        assignments = cdist(points, centroids, "sqeuclidean").argmin(axis=1)
        for cluster in np.unique(assignments):
            centroids[cluster] = points[assignments == cluster].T.astype(float, order="C").mean(axis=1)
    counts = np.bincount(assignments, minlength=clusters)
    expected = {"assignments": assignments, "centroids": centroids, "counts": counts}
    return Problem({"points": points}, expected, {"iterations": iterations}, 4)


def dbscan_of(points, eps, min_points):
    within = cdist(points, points, "sqeuclidean") <= points.dtype.type(eps**2)
    is_core = within.sum(axis=1) >= min_points
    clusters, of_cores = connected_components(within[is_core][:, is_core])
    labels = np.where(within[:, is_core], of_cores, clusters).min(axis=1, initial=clusters)
    expected = {"labels": np.where(labels < clusters, labels, -1), "clusters": np.array([clusters])}
    return Problem({"points": points}, expected, {"eps": eps, "min_points": min_points}, 0)


def pca_of(data, wanted):
    centred = data - data.T.astype(float, order="C").mean(axis=1)
    covariance = (centred.T.astype(np.longdouble) @ centred / (len(data) - 1)).astype(float)
    eigenvalues, vectors = (each[..., ::-1] for each in np.linalg.eigh(covariance))
    components = vectors[:, :wanted]

    def with_expected_signs(results):
        signs = np.sign((results["components"] * components).sum(axis=0)).astype(data.dtype)
        return results | {name: results[name] * signs for name in ("components", "projection")}

    expected = {"projection": centred @ components, "eigenvalues": eigenvalues, "components": components}
    return Problem({"data": data}, expected, {}, 32, normalise=with_expected_signs)


def grid(random, shape, side, dtype):
    return random.integers(side, size=shape).astype(dtype)


def rambo_problem(random, size, dtype):
    return rambo_of(*random.uniform(1e-6, 1, (3, *size)).astype(dtype))


def l2_norm_problem(random, size, dtype):
    return l2_norm_of(random.standard_normal(size).astype(dtype))


def pairwise_distance_problem(random, size, dtype):
    rows, columns, axes = size
    first, second = random.random((rows, axes)).astype(dtype), random.random((columns, axes)).astype(dtype)
    first[-1] = second[-1]
    return pairwise_distance_of(first, second)


def gpairs_problem(random, size, dtype):
    first, second, radii = size
    return gpairs_of(
        first=grid(random, (first, 3), 5, dtype),
        first_weights=random.random(first).astype(dtype),
        second=grid(random, (second, 3), 5, dtype),
        second_weights=random.random(second).astype(dtype),
        squared_radii=random.permutation(np.linspace(48, 0, radii).round()).astype(dtype),
    )


def knn_problem(random, size, dtype):
    training, queries, k = size
    labels = random.choice([-(2**31), -1, 0, 7, 2**31 - 1], training)  # as floats, some are NaN
    return knn_of(grid(random, (training, 3), 4, dtype), labels, grid(random, (queries, 3), 4, dtype), k)


def kmeans_problem(random, size, dtype):
    points, clusters, iterations = size
    on_grid = grid(random, (points, 2), 5, dtype)  # after one iteration, rounding would settle the ties
    return kmeans_of(
        on_grid if iterations == 1 else random.random((points, 2)).astype(dtype), clusters, iterations
    )


def dbscan_problem(random, size, dtype):
    points, min_points = size
    return dbscan_of(grid(random, (points, 2), 1 + int(1.6 * points**0.5), dtype), 2.0, min_points)


def pca_problem(random, size, dtype):
    rows, columns, wanted = size
    spreads = np.maximum(1 - 0.25 * np.arange(columns), 0.05)
    rotation = np.linalg.qr(random.standard_normal((columns, columns)))[0]
    return pca_of((random.standard_normal((rows, columns)) * spreads @ rotation + 1).astype(dtype), wanted)


def always(*sizes):
    return lambda is_gpu, dtype: [(size, {}) for size in sizes]


WORKLOADS = {
    "black_scholes": Workload(
        black_scholes, black_scholes_problem, EVERY, (1, 15, 32, 131, 20_003), always(1031)
    ),
    "rambo": Workload(
        rambo, rambo_problem, EVERY, ((1, 1), (5, 3), (8, 4), (33, 4), (2003, 5)), always((67, 5))
    ),
    "l2_norm": Workload(
        l2_norm, l2_norm_problem, EVERY, ((1, 3), (17, 5), (32, 3), (131, 3), (9001, 3)), always((300, 3))
    ),
    "pairwise_distance": Workload(
        pairwise_distance,
        pairwise_distance_problem,
        tuple(name for name in EVERY if name != "sycl/dpex-array"),
        ((2, 1, 3), (1, 17, 5), (16, 32, 3), (19, 21, 3), (67, 301, 3)),
        always((19, 131, 3)),
    ),
    "gpairs": Workload(
        gpairs,
        gpairs_problem,
        (*WITH_C, "cuda/numba"),
        ((1, 1, 1), (17, 3, 20), (32, 16, 20), (5, 7, 39), (131, 261, 20)),
        always((131, 3, 20), (3, 259, 39)),
    ),
    "knn": Workload(
        knn,
        knn_problem,
        (*WITH_C, "cuda/numba"),
        ((1, 1, 1), (5, 3, 5), (18, 32, 18), (23, 19, 5), (203, 261, 5)),
        always((11, 131, 5)),
    ),
    "kmeans": Workload(
        kmeans,
        kmeans_problem,
        WITH_C,
        ((1, 1, 2), (7, 7, 1), (32, 4, 3), (131, 5, 4), (17_003, 10, 1)),
        always((300, 2, 2)),
    ),
    "dbscan": Workload(
        dbscan, dbscan_problem, WITH_C, ((1, 1), (15, 16), (32, 1), (67, 4), (301, 5)), always((131, 4))
    ),
    "pca": Workload(
        pca,
        pca_problem,
        (*BASIC, "cpu/numba-array"),
        ((2, 1, 1), (3, 5, 1), (256, 16, 2), (67, 7, 2), (601, 37, 3)),
        always(),
    ),
}
