"""The spherical operators, with torch-harmonics as a variant.

It draws its own inputs and weights, and allocates its results, so its setup compares them with the reference.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.sphere import attention, convolution, transforms
from benchmarks.sphere.base import Layer

_MOST_ERROR = 1e-3  # of the largest element


class _WithPeers(Layer):
    """PyTorch's graphs are freed outside the timing."""

    _last_pass = ""
    _y: Any = None

    def prepare(self) -> tuple[Any, Any]:
        if self.variant == "torch-harmonics":
            return self._torch_harmonics()
        return super().prepare()  # type: ignore[safe-super]

    def time_forward(self, device: str, dtype: str, size: str) -> None:
        self._last_pass = "forward"
        super().time_forward(device, dtype, size)

    def time_backward(self, device: str, dtype: str, size: str) -> None:
        self._last_pass = "backward"
        super().time_backward(device, dtype, size)

    def _preparations(self) -> list[Callable[[], None]]:
        return [self._before_a_call]

    def _before_a_call(self) -> None:
        if self._last_pass == "forward":
            self._y = None

    def _torch_harmonics(self) -> tuple[Any, Any]:
        torch, library, size = import_module("torch"), import_module("torch_harmonics"), self.size
        torch.set_num_threads(self.device.compute_units)
        for part in ("disco", "attention"):
            if not import_module(f"torch_harmonics.{part}").optimized_kernels_is_available():
                raise RuntimeError(f"this torch-harmonics lacks its compiled {part} kernels")
        grid, channels = size.source, size.channels
        x, shapes = torch.randn(size.batch, channels, *grid), {"in_shape": grid, "out_shape": grid}
        if isinstance(self, Disco):
            basis = {"kernel_shape": (3, 3), "basis_type": "harmonic", "basis_norm_mode": "mean"}
            layer = library.DiscreteContinuousConvS2(
                channels, channels, **shapes, **basis, theta_cutoff=size.cutoff, fused=size.fused
            )
        elif isinstance(self, Attention):
            layer = library.AttentionS2(channels, num_heads=1, **shapes)
        elif isinstance(self, NeighborhoodAttention):
            layer = library.NeighborhoodAttentionS2(channels, **shapes, theta_cutoff=size.cutoff)
        else:
            x, layer = x[:, 0], library.RealSHT(*grid).float()
            if isinstance(self, Isht):
                x, layer = layer(x).contiguous(), library.InverseRealSHT(*grid).float()
        inputs = {"query" if isinstance(self, Attention | NeighborhoodAttention) else "x": x.requires_grad_()}
        inputs |= layer.named_parameters()
        grad_y = torch.randn_like(layer(x)).contiguous()

        def forward() -> None:
            self._y = layer(x)

        def backward() -> Any:
            return torch.autograd.grad(self._y, [*inputs.values()], grad_y, retain_graph=True)

        forward()
        gradients = {f"grad_{name}": each for name, each in zip(inputs, backward(), strict=True)}
        self._check_peer(inputs, grad_y, {"y": self._y} | gradients)
        return forward, backward

    def _check_peer(self, tensors: dict[str, Any], grad_y: Any, results: dict[str, Any]) -> None:
        inputs = {name: _widened(name, tensor) for name, tensor in tensors.items()}
        expected = self.reference_backward(**inputs)
        expected |= self.reference_backward(**inputs, grad_y=_widened("grad_y", grad_y))
        expected.pop("grad_k_bias", None)  # exactly zero, so all of the peer's is rounding
        for name, values in expected.items():
            error = np.abs(_widened(name, results[name]) - values).max()
            if not error <= _MOST_ERROR * np.abs(values).max():
                raise RuntimeError(f"torch-harmonics gives another {name}")


def _widened(name: str, tensor: Any) -> Any:
    values = tensor.detach().numpy()
    values = values.astype(np.result_type(values.dtype, float))
    return values[..., 0, 0] if name.endswith("_weights") else values  # they are 1x1 convolutions


class Sht(_WithPeers, transforms.Sht): ...


class Isht(_WithPeers, transforms.Isht): ...


class Disco(_WithPeers, convolution.Disco): ...


class Attention(_WithPeers, attention.Attention): ...


class NeighborhoodAttention(_WithPeers, attention.NeighborhoodAttention): ...
