"""A program that opens the device itself: to try its layer, or to read a peer's timer."""

from dataclasses import asdict
from statistics import median
from typing import Any

import numpy as np

from kernelwatch.worker.devices import library_versions, load_runtime, open_device
from scripts.gpu_check.task_program import run_named_task
from scripts.known_length import KnownLength

_REPEATS = 20


def layer(kind: str) -> dict[str, Any]:
    load_runtime(f"{kind}/numba")
    device = open_device(kind)
    with device.counting_memory() as count:
        kept = device.upload(np.arange(1024, dtype=np.int32))
        device.fill_bytes(device.empty(8192, np.uint8), 0)
    device.flush_cache()
    return {
        **asdict(device.description),
        "libraries": library_versions(),
        "throttling": device.throttling(),
        "memory": count and [count.kept, count.peak],
        "sum": int(device.read(kept).sum()),
    }


def peer_timer(kind: str) -> dict[str, float]:
    """Seconds, for each size of the kernels of known length."""
    seconds = {}
    for size in KnownLength.params[2]:
        kernel = KnownLength()
        kernel.setup(f"{kind}/kernel", "uint64", size)
        seconds[size] = median((_by_cupy if kind == "cuda" else _by_pyopencl)(kernel.launch))
    return seconds


def _by_cupy(launch: Any) -> list[float]:
    from cupyx.profiler import benchmark

    return list(benchmark(launch, n_repeat=_REPEATS, n_warmup=3, name="wait").gpu_times[0])


def _by_pyopencl(launch: Any) -> list[float]:
    import pyopencl as cl

    device: Any = open_device("opencl")
    events: list[Any] = []
    device.record = events.append  # each launch's own event, with none of the harness's arithmetic
    for _ in range(_REPEATS):
        launch()
        cl.wait_for_events(events[-1:])
    return [1e-9 * (event.profile.end - event.profile.start) for event in events]


if __name__ == "__main__":
    run_named_task({"layer": layer, "peer-timer": peer_timer}, __doc__)
