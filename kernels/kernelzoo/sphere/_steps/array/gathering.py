"""Copying the neighbours of many rings side by side, so that array operations can sum over them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kernelzoo.device import Array, Device
from kernelzoo.sphere._neighbourhoods import Pattern


class Bundle(NamedTuple):
    """Rings with equally many neighbours, and some of their channels."""

    owners: Array
    channels: slice
    entries: Any  # (owners, neighbours) positions in the pattern, on the host
    rings: Array
    shifts: Array

    def own(self, array: Array) -> Array:
        return array[self.owners, self.channels]

    def gather(self, turned: Array) -> Array:
        """(owners, neighbours, channels, depth, length), out of what `rotations` gave."""
        return turned[self.rings, self.shifts, self.channels]


def bundles(
    device: Device, pattern: Pattern, channels: int, channel_bytes: int, budget: int
) -> Iterator[Bundle]:
    """Cover all rings and channels. Each bundle gathers about `budget` bytes, or one channel of one ring."""
    for count in np.unique(pattern.counts[pattern.counts > 0]):
        (alike,) = np.nonzero(pattern.counts == count)
        fitting = max(1, budget // (int(count) * channel_bytes))
        together = max(1, fitting // channels)
        for first in range(0, len(alike), together):
            owners = alike[first : first + together]
            entries = pattern.starts[owners, None] + np.arange(count)
            chosen = device.upload(owners)
            rings, shifts = device.upload(pattern.rings[entries]), device.upload(pattern.shifts[entries])
            for channel in range(0, channels, fitting):
                yield Bundle(chosen, slice(channel, channel + fitting), entries, rings, shifts)


def by_channel(rings: Array, channels: int) -> Array:
    """(rings, channels, depth, length)"""
    return rings.reshape(rings.shape[0], channels, -1, rings.shape[2])


def rotations(xp: Any, rings: Array, channels: int) -> Array:
    """Each rotation of each ring, as (rings, shifts, channels, depth, length), in twice their memory."""
    twice = by_channel(xp.concatenate((rings, rings), axis=2), channels)
    count, _, depth, _ = twice.shape
    length = rings.shape[2]
    strides = (twice.strides[0], twice.itemsize, *twice.strides[1:])
    return xp.lib.stride_tricks.as_strided(twice, (count, length, channels, depth, length), strides)
