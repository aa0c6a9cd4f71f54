"""A timing class's time for a PyTorch operator beside `torch.utils.benchmark`'s, in alternating blocks.

Both run in this process, on the same tensors, so it needs a Python with PyTorch and kernelwatch on its path.
"""

from statistics import median
from typing import Any

import torch
from torch.utils.benchmark import Timer

from kernelwatch import Benchmark
from kernelwatch.measuring.scheduler import block_order
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Plan, Sampling, Schedule
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.model.timing import Timing
from kernelwatch.worker.sources.timing_classes.open_case import OpenClassCase
from kernelwatch.worker.timers.sampler import warm_up

_BLOCKS, _CALLS = 150, 20


class Product(Benchmark):
    arrays, gradients, tolerance = "torch", ["x"], 100

    def setup(self, device: str, dtype: str, size: str, *further: Any) -> None:
        super().setup(device, dtype, size)
        self.x, self.w = (self.input(name, lambda rng: rng.normal(size=self.shape)) for name in "xw")

    def time_forward(self, *_: str) -> Any:
        return self.x @ self.w

    def reference(self, x: Any, w: Any) -> dict[str, Any]:
        return {"y": x @ w}


def compare(method: str) -> str:
    case = Case(
        f"torch_timer.Product.{method}",
        0,
        "product",
        "cpu/torch",
        "float32",
        "544x544",
        source=TIMING_CLASSES,
    )
    trial = OpenClassCase(Product, case, Plan(sampling=Sampling(iters=_CALLS)), (), None)
    trial.get_ready()
    timing, (x, w) = warm_up(trial.timer, trial.plan), (vars(trial._benchmark)[name] for name in "xw")
    names = {"x": x, "w": w, "y": (y := x @ w), "g": torch.rand_like(y), "grad": torch.autograd.grad}
    statement = "x @ w" if method == "time_forward" else "grad(y, x, g, retain_graph=True)"
    timer = Timer(statement, globals=names, num_threads=torch.get_num_threads())
    peer_timing = Timing(_CALLS, 0.0)
    for side in block_order({"kernelwatch": timing, "torch": peer_timing}, Schedule(blocks=_BLOCKS)):
        if side == "torch":
            peer_timing.host_blocks.append([timer.timeit(_CALLS).median])
        else:
            timing.extend(trial.take_block(timing.number, timing.host_seconds))
    trial.close()
    pairs = zip(timing.blocks, peer_timing.samples, strict=True)
    ratio = median(median(block) / peer_seconds for block, peer_seconds in pairs)
    return f"{method}: {1e3 * peer_timing.median:.3f} ms by PyTorch's timer; ours reads {ratio:.4f} of that"


if __name__ == "__main__":
    print(compare("time_forward"), compare("time_backward"), sep="\n")
