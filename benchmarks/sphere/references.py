"""The operators on equiangular grids, in float64, and by other methods than the kernels use.

Each returns `y`; or, given `grad_y`, the gradient of every input.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]
Results = dict[str, Values]
Grid = tuple[int, int]

_RADIUS_FACTOR = 1.001
_PAIRS_AT_ONCE = 2**22


def colatitudes(rows: int) -> Values:
    return np.linspace(0, np.pi, rows)


def quadrature(rows: int) -> Values:
    """The weights that integrate the first `rows` Chebyshev polynomials exactly."""
    from scipy.fft import dct  # here, so that other workloads do not wait for SciPy

    # Extended precision, because the small weights near a pole are differences of large terms.
    integrals = [0 if degree % 2 else np.longdouble(2) / (1 - degree**2) for degree in range(rows)]
    weights = np.asarray(dct(np.array(integrals, np.longdouble), type=1) / (rows - 1), float)
    weights[[0, -1]] /= 2
    return weights


def degrees_of(grid: Grid) -> int:
    return min((grid[0] + 1) // 2, grid[1] // 2 + 1)


def sht(x: Values, grad_y: Values | None = None) -> Results:
    rows, columns = x.shape[-2:]
    areas = 2 * np.pi / columns * quadrature(rows)[:, None]
    if grad_y is None:
        return {"y": _project(areas * x)}
    return {"grad_x": areas * _combine(grad_y, (rows, columns))}


def isht(x: Values, grid: Grid, grad_y: Values | None = None) -> Results:
    copies = np.where(2 * np.arange(x.shape[-1]) % grid[1], 2, 1)  # negative orders mirror the positive ones
    return {"y": _combine(copies * x, grid)} if grad_y is None else {"grad_x": copies * _project(grad_y)}


def _harmonics(grid: Grid) -> tuple[Values, Values]:
    """Their two factors: (degree, order, row) and (order, column)."""
    from scipy.special import sph_legendre_p_all

    count, (rows, columns) = degrees_of(grid), grid
    turns = np.outer(np.arange(count), np.arange(columns)) % columns / columns
    return sph_legendre_p_all(count - 1, count - 1, colatitudes(rows))[0, :, :count], np.exp(
        2j * np.pi * turns
    )


def _project(field: Values) -> Values:
    legendre, waves = _harmonics(field.shape[-2:])
    return np.asarray(np.einsum("lmh,...hm->...lm", legendre, field @ waves.conj().T))


def _combine(coefficients: Values, grid: Grid) -> Values:
    legendre, waves = _harmonics(grid)
    return np.asarray(np.einsum("lmh,...lm->...hm", legendre, coefficients) @ waves).real


def disco(
    x: Values, weight: Values, bias: Values, target: Grid, cutoff: float, grad_y: Values | None = None
) -> Results:
    """Row by row, as a product of Fourier transforms along the longitude."""
    batch, channels, _, columns = x.shape
    groups, stride = channels // weight.shape[1], columns // target[1]
    matrices = weight.reshape(groups, len(weight) // groups, -1)
    spectrum = np.fft.rfft(x)
    y = np.empty((batch, len(weight), *target))
    grad_spectrum, grad_weight = np.zeros_like(spectrum), np.zeros_like(matrices)
    for row, (band, filters) in enumerate(_filters(x.shape[2:], target, cutoff)):
        waves = np.fft.rfft(filters)
        filtered = np.fft.irfft(np.einsum("bchm,khm->bckm", spectrum[:, :, band], waves.conj()), columns)
        z = filtered[..., ::stride].reshape(batch, groups, -1, target[1])
        if grad_y is None:
            y[:, :, row] = (matrices @ z).reshape(batch, -1, target[1]) + bias[:, None]
            continue
        upstream = grad_y[:, :, row].reshape(batch, groups, -1, target[1])
        grad_weight += (upstream @ z.swapaxes(2, 3)).sum(axis=0)
        grad_filtered = np.zeros_like(filtered)
        grad_filtered[..., ::stride] = (matrices.swapaxes(1, 2) @ upstream).reshape(*filtered.shape[:3], -1)
        grad_spectrum[:, :, band] += np.einsum("bckm,khm->bchm", np.fft.rfft(grad_filtered), waves)
    if grad_y is None:
        return {"y": y}
    return {
        "grad_x": np.fft.irfft(grad_spectrum, columns),
        "grad_weight": grad_weight.reshape(weight.shape),
        "grad_bias": grad_y.sum(axis=(0, 2, 3)),
    }


def _filters(source: Grid, target: Grid, cutoff: float) -> list[tuple[slice, Values]]:
    """For each output row, the input rows that it reads, and its nine filters on them.

    The basis is not normalised, because that cancels against the mean.
    """
    by_row, radius, areas = [], _RADIUS_FACTOR * cutoff, quadrature(source[0])[:, None]
    for colatitude, band, _ in _bands(source, target[0], radius):
        # Extended precision, because the rotation to the centre cancels most digits of a small neighbourhood.
        points = _points(colatitudes(source[0])[band].astype(np.longdouble), source[1])
        sine, cosine = np.sin(np.longdouble(colatitude)), np.cos(np.longdouble(colatitude))
        rotation = np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]])
        south, east, up = np.tensordot(rotation, points, 1).astype(float)
        share, bearing = np.arctan2(np.hypot(south, east), up) / radius, np.arctan2(east, south)
        down, across = (
            np.stack([np.ones_like(angle), np.sin(angle), np.cos(angle)])
            for angle in (np.pi * share * np.cos(bearing), np.pi * share * np.sin(bearing))
        )
        window = np.where(share <= 1, np.cos(np.pi / 2 * share) ** 2, 0) * areas[band]
        by_row.append((band, (down[:, None] * across * window).reshape(9, *window.shape)))
    means = np.mean([np.abs(filters).sum(axis=(1, 2), keepdims=True) for _, filters in by_row], axis=0)
    means[means < 1e-12 * means[0]] = np.inf  # on a coarse grid, an odd filter is only rounding errors
    return [(band, filters / means) for band, filters in by_row]


def _points(rows: Values, columns: int) -> Values:
    """Unit vectors at these colatitudes, as (3, rows, columns)."""
    down, around = np.meshgrid(rows, 2 * np.pi * np.fft.fftfreq(columns), indexing="ij")
    return np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)])


def _bands(source: Grid, target_rows: int, radius: float) -> Iterator[tuple[float, slice, Values]]:
    """Each output row's colatitude, the input rows within a radius of it, and their points."""
    rows = colatitudes(source[0])
    for colatitude in colatitudes(target_rows):
        band = slice(*np.searchsorted(rows, [colatitude - radius, colatitude + radius]))
        yield colatitude, band, _points(rows[band], source[1])


def _are_within(radius: float, centres: Values, points: Values) -> Values:
    cosines = centres.T @ points.reshape(3, -1)
    return np.asarray(cosines >= (math.cos(radius) if radius < math.pi else -math.inf))


def neighbours(source: Grid, target: Grid, cutoff: float) -> int:
    """The number of pairs of an output point and an input point within the cutoff."""
    count, radius, phases = 0, _RADIUS_FACTOR * cutoff, max(1, target[1] // source[1])
    for colatitude, _, points in _bands(source, target[0], radius):
        centres = _points(np.array([colatitude]), target[1])[:, 0, :phases]
        count += int(_are_within(radius, centres, points).sum())
    return count * target[1] // phases


def attention(
    heads: int,
    cutoff: float | None,
    query: Values,
    key: Values | None = None,
    grad_y: Values | None = None,
    **parameters: Values,
) -> Results:
    """Whole rows of scores, masked by distance. `key` is also the value; without one, `query` is both."""
    names = {"q": "query"} | dict.fromkeys("kv", "query" if key is None else "key")
    fields = {"query": query, "key": query if key is None else key}
    batch, source, target = len(query), fields["key"].shape[2:], query.shape[2:]
    flat = {name: fields[role].reshape(batch, query.shape[1], -1) for name, role in names.items()}

    def project(name: str) -> Values:
        return np.asarray(parameters[f"{name}_weights"] @ flat[name] + parameters[f"{name}_bias"][:, None])

    def by_head(values: Values) -> Values:
        return values.reshape(batch, heads, -1, values.shape[-1])

    q, k, v = (by_head(project(name)) for name in "qkv")
    scale, areas = q.shape[2] ** -0.5, np.repeat(quadrature(source[0]), source[1])
    result = np.empty((*v.shape[:3], q.shape[3]))
    if grad_y is not None:
        grads = {"q": np.empty_like(q), "k": np.zeros_like(k), "v": np.zeros_like(v)}
        grads["proj"] = grad_y.reshape(*grad_y.shape[:2], -1)
        grad_result = by_head(parameters["proj_weights"].T @ grads["proj"])
    for outputs, inputs, mask in _pairs(source, target, cutoff):
        scores = np.where(mask, scale * q[..., outputs].mT @ k[..., inputs], -np.inf)
        weights = areas[inputs] * np.exp(scores - scores.max(axis=-1, keepdims=True))
        weights /= weights.sum(axis=-1, keepdims=True)
        result[..., outputs] = v[..., inputs] @ weights.mT
        if grad_y is not None:
            products = grad_result[..., outputs].mT @ v[..., inputs]
            slopes = scale * weights * (products - (weights * products).sum(axis=-1, keepdims=True))
            grads["q"][..., outputs] = k[..., inputs] @ slopes.mT
            grads["k"][..., inputs] += q[..., outputs] @ slopes
            grads["v"][..., inputs] += grad_result[..., outputs] @ weights
    flat["proj"] = result.reshape(batch, -1, q.shape[3])
    if grad_y is None:
        return {"y": project("proj").reshape(batch, -1, *target)}

    gradients = {f"grad_{role}": np.zeros_like(fields[role]) for role in names.values()}
    for name, gradient in grads.items():
        upstream = gradient.reshape(batch, -1, gradient.shape[-1])
        gradients[f"grad_{name}_weights"] = (upstream @ flat[name].mT).sum(axis=0)
        gradients[f"grad_{name}_bias"] = upstream.sum(axis=(0, 2))
        if role := names.get(name):
            gradients[f"grad_{role}"] += (parameters[f"{name}_weights"].T @ upstream).reshape(
                fields[role].shape
            )
    gradients["grad_k_bias"].fill(0)  # its true value; the sum above is only rounding errors
    return gradients


def _pairs(source: Grid, target: Grid, cutoff: float | None) -> Iterator[tuple[slice, slice, Values | bool]]:
    """Runs of output points, the input points that they may read, and which of those they do."""
    if cutoff is None:
        step = max(target[1], _PAIRS_AT_ONCE // math.prod(source))
        yield from (
            (slice(first, first + step), slice(None), True) for first in range(0, math.prod(target), step)
        )
        return
    radius = _RADIUS_FACTOR * cutoff
    for row, (colatitude, band, points) in enumerate(_bands(source, target[0], radius)):
        mask = _are_within(radius, _points(np.array([colatitude]), target[1])[:, 0], points)
        outputs = slice(row * target[1], (row + 1) * target[1])
        yield outputs, slice(band.start * source[1], band.stop * source[1]), mask
