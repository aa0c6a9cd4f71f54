"""Calls whose device time and host time can be chosen separately."""

import time

import torch

_CYCLES_A_MICROSECOND = 2000  # about a GPU's clock, so the lengths are only nominal


def spin(launches: int, device_us: int, host_us: int = 0) -> None:
    """Each launch keeps the device busy for `device_us`. The call takes at least `host_us` to return."""
    end = time.perf_counter() + 1e-6 * host_us
    for _ in range(launches):
        torch.cuda._sleep(device_us * _CYCLES_A_MICROSECOND)
    while time.perf_counter() < end:
        pass
