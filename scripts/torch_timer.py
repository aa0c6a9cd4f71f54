"""A timing class's reading of a PyTorch operator beside `torch.utils.benchmark`'s, in alternating turns.

Both run in this process, on the same tensors, so it needs a Python with PyTorch and kernelwatch on its path.
"""

from statistics import median
from typing import Any

import torch
from torch.utils.benchmark import Timer

from kernelwatch import Benchmark
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Plan, Sampling
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.worker.sources.timing_classes.open_case import OpenClassCase
from kernelwatch.worker.timers.sampler import warm_up

_TURNS, _CALLS = 150, 20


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
    ours, theirs = [], []
    for _ in range(_TURNS):
        ours.append(median(trial.take_block(timing.number, timing.host_seconds).samples))
        theirs.append(timer.timeit(_CALLS).median)
    trial.close()
    ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
    return f"{method}: {1e3 * median(theirs):.3f} ms by PyTorch's timer; ours reads {ratio:.4f} of that"


if __name__ == "__main__":
    print(compare("time_forward"), compare("time_backward"), sep="\n")
