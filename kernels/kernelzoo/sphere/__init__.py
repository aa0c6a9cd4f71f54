"""Operators on the sphere, as torch-harmonics defines them. Each has a forward and a backward pass."""

from collections.abc import Callable
from dataclasses import dataclass

from kernelzoo.device import Launch

__all__ = ["Layer"]


@dataclass(frozen=True)
class Layer:
    """What each `prepare` of this family returns. Calling it launches the forward pass.

    `prepare_backward` takes the output's gradient and the arrays for the others, and returns the launch of
    the backward pass. That reads what the last forward pass kept, so the inputs must not change in between.
    """

    forward: Launch
    prepare_backward: Callable[..., Launch]

    def __call__(self) -> None:
        self.forward()
