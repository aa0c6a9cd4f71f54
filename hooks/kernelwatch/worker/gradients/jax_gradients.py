from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp

from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.any_array import is_array
from kernelwatch.worker.arrays.trees import named_leaves, with_leaves
from kernelwatch.worker.gradients import Arrays, in_place_of_numpy


class Autodiff:
    keeps_its_graph = True

    def __init__(
        self, owner: Any, forward: Callable[[], Arrays], inputs: Arrays, names: Sequence[str]
    ) -> None:
        """JAX differentiates functions, so the attributes that hold inputs get its tracers for a while."""
        by_identity = {id(array): name for name, array in inputs.items()}

        def inputs_in(value: object) -> set[str]:
            with suppress(RecursionError):  # an object that holds itself is no tree
                held = (id(leaf) for _, leaf in named_leaves(value, ""))
                return {by_identity[each] for each in held if each in by_identity}
            return set()

        holders = {attribute: value for attribute, value in vars(owner).items() if inputs_in(value)}
        for name in set(names) - inputs_in(holders):
            raise ValueError(
                f"to differentiate by {name}, keep that input in an attribute, such as self.{name}"
            )

        def traced(values: Arrays) -> Arrays:
            swapped = with_leaves(
                holders, "", lambda _, leaf: values.get(by_identity.get(id(leaf), ""), leaf)
            )
            with patch.dict(vars(owner), swapped):
                arrays = {name: each for name, each in forward().items() if is_array(each)}
                return {
                    name: each for name, each in arrays.items() if jnp.issubdtype(each.dtype, jnp.inexact)
                }

        self._inputs = inputs
        self._forward = jax.jit(lambda values: _vjp(traced, values, names))
        self._backward = jax.jit(lambda pullback, upstream: pullback(upstream))

    def forward(self, upstream: Arrays) -> Arrays:
        outputs, self._pullback = self._forward(self._inputs)
        self._upstream = {name: each.reshape(outputs[name].shape) for name, each in upstream.items()}
        return dict(outputs)

    def backward(self) -> Sequence[Array]:
        return tuple(self._backward(self._pullback, self._upstream))

    def try_to_keep_the_graph(self, upstream: Arrays) -> None:
        """Does nothing, since JAX's pullback can always be reused."""

    @staticmethod
    def through_numpy(reference: Callable[[Arrays], Arrays], hook: Any) -> Callable[[Arrays], Arrays]:
        return in_place_of_numpy(hook, jnp)(reference)

    @staticmethod
    def of_reference(
        reference: Callable[[Arrays], Arrays],
        inputs: Arrays,
        names: Sequence[str],
        upstream: Mapping[str, Host],
    ) -> Sequence[Array]:
        def chosen(values: Arrays) -> Arrays:
            return {name: each for name, each in reference(values).items() if name in upstream}

        outputs, pullback = _vjp(chosen, inputs, names)
        return tuple(
            pullback({name: jnp.reshape(each, outputs[name].shape) for name, each in upstream.items()})
        )


def _vjp(function: Callable[[Arrays], Arrays], inputs: Arrays, names: Sequence[str]) -> Any:
    def of_the_named(*values: Array) -> Arrays:
        return function({**inputs, **dict(zip(names, values, strict=True))})

    return jax.vjp(of_the_named, *(inputs[name] for name in names))
