"""Plain benchmarks that keep most of the device's memory until their process ends, as a pool does."""

import fcntl
import os
from functools import cache
from pathlib import Path

import planted  # type: ignore[import-not-found]


@cache
def _hoard() -> object:
    if os.environ["GPU_CHECK_KIND"] == "cuda":
        import cupy

        return cupy.empty(int(0.55 * cupy.cuda.Device().mem_info[1]), "uint8")
    lock = Path(f"{os.environ['GPU_CHECK_FACTS']}.lock").open("w")  # noqa: SIM115
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return lock


class Hoarding:
    params = [1000, 2000]

    def setup(self, size: int) -> None:
        _hoard()

    def time_sum(self, size: int) -> None:
        sum(range(size), planted.IS_HEAD)
