"""Each of the autotuned kernels."""

from typing import Any

from .doubling import Doubling


class Tuners(Doubling):
    params = (
        ["cuda/keeps_its_choice", "cuda/needs_its_hook", "cuda/partly_assembles"],
        ["float32"],
        ["1024"],
    )

    def time_forward(self, *_: str) -> Any:
        tuned = self.require("planted.tuned")
        return tuned.doubled(getattr(tuned, self.variant), self.x)
