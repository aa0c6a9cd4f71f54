"""The applications on the libraries that specialise in them. A variant is `library` or `library-setting`.

Numbers of threads are given, since -1 would count only the core that the calling thread is pinned to.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.applications import clustering, elementwise, neighbours, pca
from benchmarks.applications.base import Arrays, Values
from kernelwatch import Benchmark
from kernelwatch.model.errors import Skip

Launch = Callable[[], object]

_PACKAGES = {"sklearn": "sklearn", "intel": "sklearnex"}


class _WithPeers(Benchmark):
    """A class that has a library defines `on_LIBRARY`, which takes the kernel's arguments."""

    variants: Any
    epsilon: float
    arrays = {"jax": "jax"}
    left_out: tuple[str, ...] = ()  # outputs that the libraries do not compute in the same way
    _results: Any = None

    @property
    def library(self) -> str | None:
        return None if f"cpu/{self.variant}" in self.variants else self.variant.partition("-")[0]

    @property
    def setting(self) -> str:
        return self.variant.partition("-")[2]

    def output(self, name: str, shape: Any, dtype: Any = None) -> Any:
        if self.library == "jax" or (self.library and name in self.left_out):
            return self.device.xp.zeros(shape, dtype or self.dtype)
        return super().output(name, shape, dtype)

    def prepare(self, workload: str, *arguments: Any) -> None:
        if not self.library:
            super().prepare(workload, *arguments)  # type: ignore[misc]
            return
        # Libraries give up digits for speed, with long plain sums and distances from a matrix product.
        self.tolerance = 1 / math.sqrt(self.epsilon)
        self.launch = getattr(self, f"on_{self.library}")(*arguments)

    def launched(self) -> Any:
        """JAX returns its results. The other variants write theirs."""
        self.launch()
        self.sync()
        return self._results

    def jitted(self, function: Callable[..., Any], inputs: list[Any], outputs: list[Any]) -> Launch:
        """Each call writes over the last one's results, so that JAX too pays for no fresh pages."""
        jit = self.require("jax").jit
        step = jit(lambda inputs, _: function(*inputs), donate_argnums=1, keep_unused=True)
        self._inputs, self._results = inputs, tuple(outputs)

        def launch() -> None:
            self._results = step(self._inputs, self._results)

        return launch

    def faiss(self) -> Any:
        if self.dtype != np.float32:
            raise Skip("faiss has only float32")
        faiss = self.require("faiss")
        faiss.cvar.distance_compute_blas_threshold = 2**31 - 1 if self.setting == "direct" else 0
        return faiss

    def estimator(self, module: str, name: str, **settings: Any) -> Any:
        """Intel's extension has scikit-learn's interface."""
        package = _PACKAGES[str(self.library)]
        self.require(package).set_config(assume_finite=True)
        return getattr(self.require(f"{package}.{module}"), name)(**settings)

    def fit(self, model: Any, *data: Values) -> Any:
        model.fit(*data)
        if self.library == "intel" and not hasattr(model, "_onedal_estimator"):
            raise RuntimeError("Intel's extension left these settings to scikit-learn")
        return model


class BlackScholes(_WithPeers, elementwise.BlackScholes):
    def time_black_scholes(self, device: str, dtype: str, size: str) -> Any:
        return self.launched()

    def on_jax(self, *arguments: Any) -> Launch:
        xp, erf = self.device.xp, self.require("jax.lax").erf

        def prices(price: Any, strike: Any, maturity: Any) -> Any:
            deviation = self.volatility * xp.sqrt(maturity)
            upper = (xp.log(price / strike) + self.rate * maturity) / deviation + deviation / 2
            first, second = (0.5 + 0.5 * erf(each * math.sqrt(0.5)) for each in (upper, upper - deviation))
            discounted = strike * xp.exp(-self.rate * maturity)
            call = price * first - discounted * second
            return call, call - price + discounted

        return self.jitted(prices, list(arguments[:3]), list(arguments[3:5]))


class Rambo(_WithPeers, elementwise.Rambo):
    def time_rambo(self, device: str, dtype: str, size: str) -> Any:
        return self.launched()

    def on_jax(self, *arguments: Any) -> Launch:
        xp = self.device.xp

        def momenta(polar: Any, azimuth: Any, product: Any) -> Any:
            energy, angle = -xp.log(product), 2 * math.pi * azimuth
            across = energy * xp.sqrt(4 * polar * (1 - polar))
            parts = energy, across * xp.sin(angle), across * xp.cos(angle), energy * (2 * polar - 1)
            return (xp.stack(parts, axis=-1),)

        return self.jitted(momenta, list(arguments[:3]), list(arguments[3:]))


class L2Norm(_WithPeers, elementwise.L2Norm):
    def time_l2_norm(self, device: str, dtype: str, size: str) -> Any:
        return self.launched()

    def on_jax(self, points: Any, norms: Any) -> Launch:
        """XLA is faster with the sum written out than with a reduction."""
        sqrt = self.device.xp.sqrt
        return self.jitted(lambda x: (sqrt(sum(x[:, axis] ** 2 for axis in range(3))),), [points], [norms])


class PairwiseDistance(_WithPeers, elementwise.PairwiseDistance):
    def time_pairwise_distance(self, device: str, dtype: str, size: str) -> Any:
        return self.launched()

    def output(self, name: str, shape: Any, dtype: Any = None) -> Any:
        return super().output(name, shape, np.float64 if self.library == "scipy" else dtype)

    def nearest_reference(self, result: Arrays, reference: Arrays, **inputs: Values) -> Arrays:
        return {"distances": reference["distances"] ** 2} if self.library == "faiss" else reference

    def on_scipy(self, first: Values, second: Values, distances: Values) -> Launch:
        return partial(self.require("scipy.spatial.distance").cdist, first, second, out=distances)

    def on_faiss(self, first: Values, second: Values, squares: Values) -> Launch:
        """It gives squared distances, and is spared their roots."""
        faiss = self.faiss()
        sets = (first.shape[1], len(first), faiss.swig_ptr(first), len(second), faiss.swig_ptr(second))
        if self.setting == "direct":
            return partial(faiss.pairwise_extra_distances, *sets, faiss.METRIC_L2, 0, faiss.swig_ptr(squares))
        return partial(faiss.pairwise_L2sqr, *sets, faiss.swig_ptr(squares))

    def on_jax(self, first: Any, second: Any, distances: Any) -> Launch:
        def between(a: Any, b: Any) -> Any:
            return (self.device.xp.sqrt(sum((a[:, axis, None] - b.T[axis]) ** 2 for axis in range(3))),)

        return self.jitted(between, [first, second], [distances])


class Gpairs(_WithPeers, neighbours.Gpairs):
    def on_corrfunc(self, *arguments: Values) -> Launch:
        first, first_weights, second, second_weights, squared_radii, counts = arguments
        count = self.require("Corrfunc.theory").DD
        how: dict[str, Any] = {"periodic": False, "weight_type": "pair_product"}  # finer cells gain nothing
        how |= {"weights1": first_weights, "weights2": second_weights}

        def launch() -> None:
            edges = np.sqrt([0, *squared_radii], dtype=float)
            others = dict(zip(("X2", "Y2", "Z2"), second.T.copy(), strict=True))
            bins = count(False, self.device.compute_units, edges, *first.T.copy(), **others, **how)
            counts[:] = np.cumsum(bins["npairs"] * bins["weightavg"])

        return launch


class Knn(_WithPeers, neighbours.Knn):
    def on_sklearn(self, *arguments: Any) -> Launch:
        training, labels, queries, predictions, k = arguments
        how = {"n_neighbors": k, "algorithm": self.setting, "n_jobs": self.device.compute_units}
        model = self.estimator("neighbors", "KNeighborsClassifier", **how)
        return lambda: np.copyto(predictions, self.fit(model, training, labels).predict(queries))

    on_intel = on_sklearn

    def on_faiss(self, *arguments: Any) -> Launch:
        training, labels, queries, predictions, k = arguments
        search = self.faiss().knn

        def launch() -> None:
            votes = (1 << 8 * labels)[search(queries, training, k)[1].T]  # a byte for each class
            predictions[:] = votes.sum(axis=0).view(np.uint8).reshape(len(queries), -1).argmax(axis=1)

        return launch


class Kmeans(_WithPeers, clustering.Kmeans):
    left_out = ("assignments", "counts")  # faiss has none, and scikit-learn's follow its last centroids

    def nearest_reference(self, result: Arrays, reference: Arrays, points: Values) -> Arrays:
        if self.library:
            return {"centroids": reference["centroids"]}
        return super().nearest_reference(result, reference, points)

    def on_sklearn(self, points: Values, _: Values, centroids: Values, __: Values, iterations: int) -> Launch:
        how = {"n_init": 1, "max_iter": iterations, "tol": 0}  # Elkan's algorithm is slower
        model = self.estimator("cluster", "KMeans", n_clusters=self.clusters, **how)

        def launch() -> None:
            model.init = points[: self.clusters].copy()
            centroids[:] = self.fit(model, points).cluster_centers_

        return launch

    on_intel = on_sklearn

    def on_faiss(self, points: Values, _: Values, centroids: Values, __: Values, iterations: int) -> Launch:
        how = {"niter": iterations, "check_input_data_for_NaNs": False}
        how |= {"min_points_per_centroid": 1, "max_points_per_centroid": len(points)}  # or it takes a sample
        model = self.faiss().Kmeans(self.axes, self.clusters, **how)

        def launch() -> None:
            model.train(points, init_centroids=points[: self.clusters])
            centroids[:] = model.centroids

        return launch


class Dbscan(_WithPeers, clustering.Dbscan):
    def on_sklearn(self, *arguments: Any) -> Launch:
        points, labels, clusters, eps, min_points = arguments
        how = {"min_samples": min_points, "algorithm": self.setting, "n_jobs": self.device.compute_units}
        model = self.estimator("cluster", "DBSCAN", eps=eps, **how)

        def launch() -> None:
            labels[:] = self.fit(model, points).labels_
            clusters[0] = labels.max() + 1

        return launch

    on_intel = on_sklearn


class Pca(_WithPeers, pca.Pca):
    left_out = ("eigenvalues",)  # they give only the leading ones

    def on_sklearn(self, data: Values, projection: Values, _: Values, components: Values) -> Launch:
        model = self.estimator(
            "decomposition", "PCA", n_components=self.components, svd_solver="covariance_eigh"
        )

        def launch() -> None:
            projection[:] = self.fit(model, data).transform(data)
            components[:] = model.components_.T

        return launch

    on_intel = on_sklearn
