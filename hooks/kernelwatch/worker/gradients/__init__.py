"""The backward pass of a class that names its `gradients`. Each library has a module, found by name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from kernelwatch.worker.arrays import Array, Host

Arrays = Mapping[str, Array]


class Autodiff(Protocol):
    """An implementer may assume that `forward` precedes `backward`, and again whenever the inputs change.

    Only `backward` is timed. It must do none of the forward pass's work, and return one gradient per name.
    """

    keeps_its_graph: bool  # whether one forward pass serves any number of backward ones

    def __init__(
        self, owner: Any, forward: Callable[[], Arrays], inputs: Arrays, names: Sequence[str]
    ) -> None:
        """`forward` gets the inputs from the attributes of `owner`. `names` are those to differentiate by."""

    def forward(self, upstream: Arrays) -> Arrays:
        """Returns the outputs that have a gradient."""

    def backward(self) -> Sequence[Array]: ...

    def try_to_keep_the_graph(self, upstream: Arrays) -> None:
        """Sets `keeps_its_graph` if a second backward pass gives what the first did."""

    @staticmethod
    def through_numpy(reference: Callable[[Arrays], Arrays], hook: Any) -> Callable[[Arrays], Arrays]:
        """Adapts `reference`, which calls a `hook` written in NumPy, to run on this library's arrays."""

    @staticmethod
    def of_reference(
        reference: Callable[[Arrays], Arrays],
        inputs: Arrays,
        names: Sequence[str],
        upstream: Mapping[str, Host],
    ) -> Sequence[Array]: ...


@contextmanager
def in_place_of_numpy(reference: Callable[..., Any], replacement: ModuleType) -> Iterator[None]:
    """Temporarily replaces NumPy in the reference's module with a differentiable lookalike."""
    names = getattr(reference, "__globals__", {})
    aliases = [name for name, value in names.items() if value is np]
    names.update(dict.fromkeys(aliases, replacement))
    try:
        yield
    finally:
        names.update(dict.fromkeys(aliases, np))
