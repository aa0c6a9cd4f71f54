from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

import torch

from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.dtypes import same_bits
from kernelwatch.worker.arrays.torch_arrays import to_numpy
from kernelwatch.worker.gradients import Arrays, in_place_of_numpy


class Autodiff:
    keeps_its_graph = False  # a backward pass may free what was saved, or write over it

    def __init__(
        self, owner: Any, forward: Callable[[], Arrays], inputs: Arrays, names: Sequence[str]
    ) -> None:
        self._forward, self._leaves = forward, [inputs[name] for name in names]

    def forward(self, upstream: Arrays) -> Arrays:
        outputs = {
            name: each for name, each in self._forward().items() if getattr(each, "requires_grad", False)
        }
        # Copies, since some kernels put their result in the gradient that they are given.
        self._pending = [outputs[name] for name in upstream], [*map(_copy_in_its_layout, upstream.values())]
        return outputs

    def backward(self) -> Sequence[Array]:
        outputs, upstream = self._pending
        if not self.keeps_its_graph:
            self._pending = [], []
        return _gradients(outputs, self._leaves, upstream, self.keeps_its_graph)

    def try_to_keep_the_graph(self, upstream: Arrays) -> None:
        self.forward(upstream)
        self.keeps_its_graph = True
        try:
            first = [each.clone() for each in self.backward()]
            pairs = zip([*first, *upstream.values()], [*self.backward(), *self._pending[1]], strict=True)
            self.keeps_its_graph = all(same_bits(*map(to_numpy, pair)) for pair in pairs)
        except Exception:  # as when `torch.compile` has donated its buffers
            self.keeps_its_graph = False

    @staticmethod
    def through_numpy(reference: Callable[[Arrays], Arrays], hook: Any) -> Callable[[Arrays], Arrays]:
        wrapped = import_module("torch._numpy")  # the NumPy interface that `torch.compile` uses

        @in_place_of_numpy(hook, wrapped)
        def on_tensors(inputs: Arrays) -> Arrays:
            outputs = reference({name: wrapped.ndarray(each) for name, each in inputs.items()})
            return {name: each.tensor for name, each in outputs.items()}

        return on_tensors

    @staticmethod
    def of_reference(
        reference: Callable[[Arrays], Arrays],
        inputs: Arrays,
        names: Sequence[str],
        upstream: Mapping[str, Host],
    ) -> Sequence[Array]:
        leaves = [inputs[name].requires_grad_() for name in names]
        with torch.enable_grad():
            outputs = reference(inputs)
        return _gradients(
            [outputs[name] for name in upstream], leaves, [*map(torch.tensor, upstream.values())]
        )


def _copy_in_its_layout(tensor: Array) -> Array:
    """A copy with the same strides and offset. `clone` would make a sliced or expanded tensor contiguous."""
    shape, strides, offset = tensor.shape, tensor.stride(), tensor.storage_offset()
    last = offset + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    if not tensor.numel():
        return tensor.clone()
    return tensor.as_strided((last + 1,), (1,), 0).clone().as_strided(shape, strides, offset)


def _gradients(
    outputs: list[Array], leaves: list[Array], upstream: list[Array], retains: bool = False
) -> Sequence[Array]:
    shaped = [
        each if each.ndim == output.ndim else each.reshape(output.shape)
        for each, output in zip(upstream, outputs, strict=True)
    ]
    gradients: Sequence[Array] = torch.autograd.grad(outputs, leaves, shaped, retains, materialize_grads=True)
    return gradients
