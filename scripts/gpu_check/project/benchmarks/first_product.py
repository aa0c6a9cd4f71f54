"""The first matrix product of a process, forward and backward. Its arrays take 16 kB each."""

from typing import Any

import torch

from .doubling import Doubling


class FirstProduct(Doubling):
    params = (["cuda/torch"], ["float32"], ["64x64"])
    gradients, tolerance = ["x"], 100

    def time_forward(self, *_: str) -> Any:
        return torch.nn.functional.linear(self.x, self.x, self.x[0])

    def reference(self, x: Any) -> dict[str, Any]:
        return {"y": x @ x.T + x[0]}
