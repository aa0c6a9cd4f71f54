"""It notes when each process made its first call, and whether the autotuner timed anything in it."""

import time
from types import SimpleNamespace
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

from .doubling import Doubling


class FirstCalls(Doubling):
    params = (["cuda/triton"], ["float32"], ["256"])
    has_started = False

    def time_forward(self, *_: str) -> Any:
        if not self.has_started:
            self.has_started, started, tuned = True, time.time(), self.require("planted.tuned")
            kernel = tuned.keeps_its_choice
            if not self.x.is_cuda:
                _tune_without_launching(kernel)
            tuned.doubled(kernel, self.x)
            time.sleep(1)  # so that two first calls which start at about the same time overlap
            self.planted.note(started=started, ended=time.time(), is_tuned=hasattr(kernel, "bench_time"))
        return self.x + self.x


def _tune_without_launching(kernel: Any) -> None:
    """For the simulated GPU. The autotuner and its cache on disk stay Triton's own."""
    kernel.fn.run = lambda *_, **__: None
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", 80, 32),
            get_benchmarker=lambda: lambda call, quantiles: [1.0] * len(quantiles),
        )
    )
