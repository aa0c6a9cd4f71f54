"""It notes when each process made its first call, and whether the autotuner timed anything in it."""

import time
from typing import Any

from .doubling import Doubling

_LINGERING_SECONDS = 1.0  # so that two first calls which start at about the same time overlap


class FirstCalls(Doubling):
    params = (["cuda/triton"], ["float32"], ["256"])
    has_started = False

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        self.tuned = self.require("planted.tuned")

    def time_forward(self, *_: str) -> Any:
        started, kernel = time.time(), self.tuned.keeps_its_choice
        y = self.tuned.doubled(kernel, self.x)
        if not self.has_started:
            self.has_started = True
            time.sleep(_LINGERING_SECONDS)
            self.planted.note(started=started, ended=time.time(), is_tuned=hasattr(kernel, "bench_time"))
        return y
