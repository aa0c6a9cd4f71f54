"""One compiled function in more cases than Dynamo's limit of recompilations."""

from typing import Any

import planted  # type: ignore[import-not-found]
import torch

from .doubling import Doubling


def _noting(graph: Any, inputs: list[Any]) -> Any:
    planted.note(
        inputs=[f"{each.dtype}{list(each.shape)}" if torch.is_tensor(each) else "dynamic" for each in inputs]
    )
    return graph.forward


_doubled = torch.compile(lambda x: x + x, backend=_noting)


class NineGraphs(Doubling):
    params = (["cpu/torch", "cuda/torch"], ["float16", "float32", "float64"], ["64", "128", "256"])

    def time_forward(self, *_: str) -> Any:
        return _doubled(self.x)
