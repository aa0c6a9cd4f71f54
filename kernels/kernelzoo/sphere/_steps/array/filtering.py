"""A convolution's filters, as products of the table with gathered neighbours."""

from kernelzoo._matmul import matmul
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._steps.array.gathering import Bundle, bundles, by_channel, rotations


def expand(
    device: Device, pattern: Pattern, table: Values, source: Array, target: Array, budget: int
) -> Launch:
    xp, channels = device.xp, source.shape[1]
    band, work = _plan(device, pattern, table, source, channels, budget)
    result = by_channel(target, channels)

    def launch() -> None:
        if not pattern.counts.all():
            result.fill(0)
        turned = rotations(xp, band, channels) if work else None
        for bundle, filters in work:
            neighbours = bundle.gather(turned)
            owners, count, planes, _, length = neighbours.shape
            sums = matmul(xp, filters.swapaxes(1, 2), neighbours.reshape(owners, count, -1))
            result[bundle.owners, bundle.channels] = sums.reshape(owners, -1, planes, length).swapaxes(1, 2)

    return launch


def collect(
    device: Device, pattern: Pattern, table: Values, source: Array, target: Array, budget: int
) -> Launch:
    xp, channels = device.xp, target.shape[1]
    band, work = _plan(device, pattern, table, source, channels, budget)

    def launch() -> None:
        turned = rotations(xp, band, channels)
        for bundle, filters in work:
            sums = matmul(xp, filters[:, :, None, None, :], bundle.gather(turned)).sum(axis=(1, 3))
            target[bundle.owners, bundle.channels] += sums

    return launch


def _plan(
    device: Device, pattern: Pattern, table: Values, source: Array, channels: int, budget: int
) -> tuple[Array, list[tuple[Bundle, Array]]]:
    """The rings of `source` that are read, and bundles within them, each with its rows of the table."""
    first = int(pattern.rings.min(initial=len(source)))
    band = source[first : pattern.rings.max(initial=0) + 1]
    within = pattern._replace(rings=pattern.rings - first)
    work: list[tuple[Bundle, Array]] = []
    for bundle in bundles(device, within, channels, source[0].nbytes // channels, budget):
        is_new = bundle.channels.start == 0
        work.append(
            (bundle, device.upload(table[bundle.entries].astype(source.dtype)) if is_new else work[-1][1])
        )
    return band, work
