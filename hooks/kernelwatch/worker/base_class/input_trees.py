"""The form of a case's nested inputs. Each leaf is an input of its own, with a name such as `state.mu`."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from kernelwatch.worker.arrays import Array, Host

Builder = Callable[[dict[str, Array]], Any]  # makes a tree from its leaves, which come by name


class Holder(Protocol):
    """An object that holds inputs and changes in a call: a PyTorch module or optimiser."""

    name: str

    def finish_setup(self, operands: Any) -> None:
        """Notes the state to return to. The other methods come after this one."""

    def restore(self) -> None:
        """Undoes a call, but for the values of inputs, which the operands restore."""

    def start_anew(self) -> None:
        """Also undoes a `before_` method. What one does between this and the next `restore` is kept."""

    def has_changed(self) -> bool: ...

    def outputs(self) -> dict[str, Array]:
        """The state that a call may have changed, by name."""

    def state_of(self, copy: Any) -> dict[str, Host]:
        """A copy of all the state, by name, of the object that a reference was given."""


class InputTrees:
    def __init__(self) -> None:
        self.holders: list[Holder] = []
        self.leaves: set[str] = set()  # the names of the inputs that are within a tree
        self.parameters: set[str] = set()  # those that a module or an optimiser owns
        self.constants: set[str] = set()  # those of the other leaves, such as Python's numbers
        self.state_names: set[str] = set()  # all that a holder's `outputs` may have
        self._builders: dict[str, Builder] = {}
        self._draws: list[Callable[[int], Mapping[str, Any]]] = []
        self.drawn: dict[str, Any] = {}  # the leaves of the generation that is being drawn

    def add(self, name: str, build: Builder, draw: Callable[[int], Mapping[str, Any]] | None = None) -> None:
        """`draw` gives a generation's leaves, where they are drawn together."""
        if name in self._builders:
            raise ValueError(f"two arrays are called {name!r}")
        self._builders[name] = build
        self._draws += [draw] if draw else []

    @contextmanager
    def drawing(self, generation: int) -> Iterator[None]:
        for draw in self._draws:
            self.drawn.update(draw(generation))
        try:
            yield
        finally:
            self.drawn.clear()

    def nested(self, inputs: Mapping[str, Array], is_wanted: Callable[[str], bool]) -> dict[str, Any]:
        """The wanted inputs as they were declared, made from the leaves in `inputs`."""
        arguments = {
            name: each for name, each in inputs.items() if name not in self.leaves and is_wanted(name)
        }
        shared = dict(inputs)  # a builder may convert a leaf in it, which the next one then shares
        return arguments | {name: build(shared) for name, build in self._builders.items() if is_wanted(name)}

    def state_in(self, arguments: Mapping[str, Any]) -> dict[str, Host]:
        """The state of the modules and optimisers among a reference's arguments."""
        given = (holder for holder in self.holders if holder.name in arguments)
        return {
            name: each for holder in given for name, each in holder.state_of(arguments[holder.name]).items()
        }


def generator_for(name: str, generation: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), generation])
