"""A setup's copies of its inputs, transposed or inside a module. New inputs are written to them too."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import permutations
from math import prod
from typing import NamedTuple

from kernelwatch.worker.arrays import Array, ArrayLibrary, Host
from kernelwatch.worker.arrays.dtypes import same_bits
from kernelwatch.worker.arrays.trees import branch_of

_MOST_AXES = 5


class InputCopy(NamedTuple):
    name: str  # of the input
    array: Array
    axes: tuple[int, ...]  # the input's axes, in the copy's order


def copies_among(
    values: Iterable[object], library: ArrayLibrary, declared: Iterable[Array], inputs: Mapping[str, Host]
) -> Iterator[InputCopy]:
    """The copies of inputs among the values. They are recognised by their contents, which are random."""
    seen = {id(array) for array in declared}
    for array in _arrays_in(values, library):
        alike = {name: host for name, host in inputs.items() if host.size == prod(array.shape) > 1}
        if id(array) in seen or not alike:
            continue
        seen.add(id(array))
        copy = library.read(array)
        for name, host in alike.items():
            orders = permutations(range(host.ndim)) if host.ndim <= _MOST_AXES else [tuple(range(host.ndim))]
            for axes in orders if host.dtype == copy.dtype and (host != host.flat[0]).any() else ():
                turned = host.transpose(axes)
                if (turned.flat[:8] == copy.flat[:8]).all() and same_bits(turned, copy):
                    yield InputCopy(name, array, axes)
                    break


def _arrays_in(
    values: Iterable[object], library: ArrayLibrary, seen: frozenset[int] = frozenset()
) -> Iterator[Array]:
    for value in values:
        if (arrays := library.arrays_in(value)) and not isinstance(value, Mapping | list | tuple):
            yield from arrays
        elif id(value) not in seen and (branch := branch_of(value)):
            yield from _arrays_in(branch.children, library, seen | {id(value)})
