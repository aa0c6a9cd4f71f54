"""A program for the Python that has PyTorch: it times calls with our functions and with Triton's."""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch

import kernelwatch
from kernelwatch.model.devices import showing_only
from kernelwatch.model.worker_options import Options
from scripts.gpu_check.project.benchmarks.spins import VARIANTS
from scripts.gpu_check.project.planted.spinning import spin
from scripts.gpu_check.task_program import run_named_task


def beside_do_bench(kind: str) -> dict[str, dict[str, float | None]]:
    """Microseconds, by the call's name."""
    import triton.testing

    is_simulated = kind != "cuda"
    if is_simulated:
        triton.runtime.driver.set_active(
            SimpleNamespace(
                get_device_interface=lambda: torch.cuda,
                get_empty_cache_for_benchmark=lambda: None,
                clear_cache=lambda _: spin(1, 100),
            )
        )
    x = torch.randn(256, device="cuda")

    def spin_and_add(launches: int, microseconds: int) -> None:
        """As the timing class does."""
        spin(launches, microseconds)
        x + x

    calls: dict[str, Callable[[], object]] = {
        variant: partial(spin_and_add, *map(int, variant.split("x"))) for variant in VARIANTS
    }
    if not is_simulated:
        long, square = torch.randn(2**26, device="cuda"), torch.randn(4096, 4096, device="cuda").half()
        calls |= {"sum of vectors": lambda: long + long, "matrix product": lambda: square @ square}
    by_name = {}
    for name, call in calls.items():
        measured = kernelwatch.measure(call)
        by_name[name] = {
            "measure_device": measured.device_seconds and 1e6 * measured.device_seconds,
            "measure_host": measured.host_seconds and 1e6 * measured.host_seconds,
            "do_bench": 1e3 * triton.testing.do_bench(call, return_mode="median"),
        }
    return by_name


def behind_a_launch(kind: str) -> dict[str, Any]:
    """The kernel grows, but stays shorter than its launch."""
    torch.zeros(1, device="cuda")
    return asdict(kernelwatch.compare(partial(spin, 1, 4, 11), partial(spin, 1, 10, 11)))


if __name__ == "__main__":
    os.environ.update(showing_only(Options.from_environment().cuda_uuid))  # the GPU that `run` takes
    run_named_task({"do-bench": beside_do_bench, "compare": behind_a_launch}, __doc__)
