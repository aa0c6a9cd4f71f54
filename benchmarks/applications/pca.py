"""Principal components. The check accepts either sign of an eigenvector."""

import numpy as np

from kernelwatch import Cost

from ..common import FINITE_PROBES
from .base import BASIC, Arrays, Values, _Application


class Pca(_Application):
    """The two leading components of normal data. Sizes are rows x columns."""

    variants = [*BASIC, "cpu/numba-array"]
    sizes = {
        "tiny": "100x12",
        "S": "1024x128",
        "styles": "131072x128",
        "M": "1048576x128",
        "L": "4194304x128",
    }
    tags = ["applications", "compute"]
    tolerance = 32  # LAPACK's eigenvalues of a matrix of this order are good to some ten epsilons
    probes = FINITE_PROBES  # a covariance that is not finite has no eigenvectors
    components = 2

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        columns = self.shape[1]
        # Columns with a mean of zero would not show whether they were centred.
        data = self.input("data", lambda rng: rng.standard_normal(self.shape) + rng.uniform(-1, 1, columns))
        projection = self.output("projection", (self.n, self.components))
        eigenvalues = self.output("eigenvalues", columns)
        self.prepare(
            "pca", data, projection, eigenvalues, self.output("components", (columns, self.components))
        )

    def time_pca(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, data: Values) -> Arrays:
        means = np.ascontiguousarray(data.T).mean(axis=1)  # NumPy adds in pairs only along the last axis
        centred = data - means
        values, vectors = (each[..., ::-1] for each in np.linalg.eigh(centred.T @ centred / (self.n - 1)))
        leading = vectors[:, : self.components]
        outputs = {"projection": centred @ leading, "eigenvalues": values, "components": leading}
        return outputs | {"means": means, "vectors": vectors}

    def nearest_reference(self, result: Arrays, reference: Arrays, data: Values) -> Arrays:
        """Rounding the covariance mixes two eigenvectors by its error over their eigenvalues' gap."""
        values, vectors = reference["eigenvalues"], reference["vectors"]
        gaps = np.abs(values[:, None] - values[: self.components])
        rounding = self.tolerance * self.epsilon
        # The means' error leaves a covariance even in constant data.
        error = rounding * values[0] + np.sum((rounding * reference["means"]) ** 2)
        most = np.divide(error, gaps, out=np.ones_like(gaps), where=gaps > error)
        mixture = np.clip(vectors.T @ result["components"], -most, most)
        diagonal = np.diag_indices(self.components)
        mixture[diagonal] += np.sum(mixture**2, axis=0) < 0.5  # for a result that is none of these vectors
        orthonormal, triangle = np.linalg.qr(vectors @ mixture)
        leading = orthonormal * np.where(np.diag(triangle) < 0, -1, 1)
        return {"components": leading, "projection": (data - reference["means"]) @ leading}

    def cost(self) -> Cost:
        n, columns = self.shape
        moved = n * (columns + self.components) * self.dtype.itemsize
        return Cost(flops=n * columns * (columns + 3 + 2 * self.components), bytes=moved, scratch=moved)
