"""Neighbourhood attention on gathered neighbours. A bundle's channels are heads."""

from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._steps import STEEP, Gradients, Side
from kernelzoo.sphere._steps.array.gathering import Bundle, bundles, by_channel, rotations

# Over rings, neighbours (entries), heads, depth and a ring's points.
_DOTS = "rhdp,rehdp->rehp"
_WEIGHTED_SUM = "rehp,rehdp->rhdp"


def forward(device: Device, pattern: Pattern, queries: Side, keys: Side, budget: int) -> Launch:
    xp, work = device.xp, _bundles(device, pattern, keys, budget)
    q, result = by_channel(queries.vectors, keys.heads), by_channel(queries.values, keys.heads)

    def launch() -> None:
        k, v, exponents = (rotations(xp, array, keys.heads) for array in keys)
        for bundle in work:
            scores = xp.einsum(_DOTS, bundle.own(q), bundle.gather(k)) * keys.scale
            scores += bundle.gather(exponents)[:, :, :, 0]
            largest = scores.max(axis=1)
            weights = xp.exp(scores - largest[:, None])
            total = weights.sum(axis=1)
            weights /= total[:, None]
            result[bundle.owners, bundle.channels] = xp.einsum(_WEIGHTED_SUM, weights, bundle.gather(v))
            queries.exponents[bundle.owners, bundle.channels] = -largest - xp.log(total)

    return launch


def backward(
    device: Device,
    pattern: Pattern,
    queries: Side,
    keys: Side,
    result: Array,
    gradients: Gradients,
    budget: int,
) -> Launch:
    """Queries gather their keys, and then keys their queries, so nothing is scattered."""
    xp, heads = device.xp, keys.heads
    readers, _ = pattern.transposed(range(len(keys.vectors)))
    by_query, by_key = _bundles(device, pattern, keys, budget), _bundles(device, readers, keys, budget)
    grad_q, grad_k, grad_v = (by_channel(array, heads) for array in gradients)

    def pairs(bundle: Bundle, owner: Side, other: list[Array]) -> tuple[Array, Array, Array, Array]:
        """Each pair's weight and the product of its values, with the neighbours' vectors and values."""
        vectors, values, exponents = map(bundle.gather, other)
        scores = xp.einsum(_DOTS, bundle.own(by_channel(owner.vectors, heads)), vectors) * keys.scale
        both = exponents[:, :, :, 0], bundle.own(owner.exponents)[:, None]
        of_key, of_query = both if owner is queries else both[::-1]
        weights = xp.exp(scores + of_key + of_query)
        return weights, xp.einsum(_DOTS, bundle.own(by_channel(owner.values, heads)), values), vectors, values

    def launch() -> None:
        other, own_upstream = (
            [rotations(xp, array, heads) for array in keys],
            by_channel(queries.values, heads),
        )
        if is_steep := bool(abs(queries.exponents).max() > STEEP):
            for bundle in by_query:
                totals = pairs(bundle, queries, other)[0].sum(axis=1)
                own_upstream[bundle.owners, bundle.channels] /= totals[:, :, None]
        means = xp.einsum("rhdp,rhdp->rhp", own_upstream, by_channel(result, heads))
        remainders = xp.zeros_like(means)
        for bundle in by_query:
            weights, products, k, _ = pairs(bundle, queries, other)
            products -= bundle.own(means)[:, None]
            if is_steep:
                remainder = (weights * products).sum(axis=1) / weights.sum(axis=1)
                remainders[bundle.owners, bundle.channels] = remainder
                products -= remainder[:, None]
            slopes = weights * products * keys.scale
            grad_q[bundle.owners, bundle.channels] = xp.einsum(_WEIGHTED_SUM, slopes, k)
        if not readers.counts.all():
            grad_k.fill(0)
            grad_v.fill(0)
        other = [rotations(xp, array, heads) for array in queries]
        turned = [rotations(xp, each, heads) for each in ([means, remainders] if is_steep else [means])]
        for bundle in by_key:
            weights, products, q, upstream = pairs(bundle, keys, other)
            for each in turned:
                products -= bundle.gather(each)[:, :, :, 0]
            slopes = weights * products * keys.scale
            grad_k[bundle.owners, bundle.channels] = xp.einsum(_WEIGHTED_SUM, slopes, q)
            grad_v[bundle.owners, bundle.channels] = xp.einsum(_WEIGHTED_SUM, weights, upstream)

    return launch


def _bundles(device: Device, pattern: Pattern, side: Side, budget: int) -> list[Bundle]:
    head_bytes = sum(side.depths) * pattern.length * side.vectors.itemsize
    return list(bundles(device, pattern, side.heads, head_bytes, budget))
