"""Measuring the bandwidth of a device's caches."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernelwatch.model.ceilings import Cache
from kernelwatch.model.plan import Sampling
from kernelwatch.worker.devices.device import Device
from kernelwatch.worker.timers.sampler import take_timing
from kernelwatch.worker.timers.timer import CallTimer

_CORES = Path("/sys/devices/system/cpu")
_BURST_BYTES = 2**24  # per thread and call: far longer than a call's overhead, and shorter than a time slice
_LEVEL_SECONDS = 0.15
_ALIGNMENT = 64
_SMALLEST_CACHE = 2**15
_COPIES = Sampling(warmup=1, iters=8, warmup_seconds=0, block_seconds=0.1)
_FASTER_THAN_MEMORY = 1.2


def measure_caches(device: Device, memory_rate: float) -> list[Cache]:
    if device.kind != "cpu":
        return _by_copies(device, memory_rate)
    caches, nearer, threads = [], 0, device.compute_units
    for level, size in _sizes(threads).items():
        # Well within this level and well beyond the one before, since a virtual machine shares the last.
        probed = min(size // 2, 4 * nearer or size)
        caches.append(Cache(f"L{level} cache", size, _rate_of_threads(threads, probed // threads)))
        nearer = size
    unlisted = device.description.cache_bytes
    return caches or [Cache("cache", unlisted, _rate_of_threads(threads, _SMALLEST_CACHE // 2))]


def _sizes(threads: int) -> dict[int, int]:
    """For each level, the bytes of data cache that this many threads can reach. Only Linux lists them."""
    caches: dict[int, dict[str, int]] = {}
    for core in os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ():
        for listed in _CORES.glob(f"cpu{core}/cache/index*/size"):
            names = ("level", "type", "shared_cpu_list", "size")
            level, kind, cores, size = (listed.with_name(name).read_text().strip() for name in names)
            if kind != "Instruction" and size.endswith("K") and int(size[:-1]):
                caches.setdefault(int(level), {})[cores] = 1024 * int(size[:-1])
    return {level: sum(sorted(caches[level].values())[-threads:]) for level in sorted(caches)}


def _rate_of_threads(threads: int, bytes_each: int) -> float:
    start = threading.Barrier(threads)
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(partial(_best_rate, start), [bytes_each] * threads))


def _best_rate(start: threading.Barrier, size: int) -> float:
    """One thread's best bytes a second, from a dot product, which only reads, or a sum, which writes too.

    One call passes over the same data many times, since NumPy's overhead would dwarf a single pass.
    """
    length, passes = max(1, size // 3 // _ALIGNMENT) * _ALIGNMENT // 4, max(1, _BURST_BYTES // size)
    buffer = np.ones(3 * length + _ALIGNMENT, np.float32)
    rows = buffer[-buffer.ctypes.data % _ALIGNMENT // 4 :][: 3 * length].reshape(3, length)
    x, y, z = (as_strided(row, (passes, length), (0, 4)) for row in rows)
    calls = {2: partial(np.matmul, x[:, None, :], y[:, :, None]), 3: partial(np.add, x, y, out=z, order="C")}
    start.wait()
    best, end = 0.0, time.perf_counter() + _LEVEL_SECONDS
    while (now := time.perf_counter()) < end or not best:
        for streams, call in calls.items():
            call()
            now, before = time.perf_counter(), now
            best = max(best, 4 * streams * length * passes / (now - before))
    return best


def _by_copies(device: Device, memory_rate: float) -> list[Cache]:
    """The last-level cache, sized by the largest copy that beats memory, since a driver may not report it."""
    rates = {}
    for size in (device.description.cache_bytes >> halvings for halvings in range(1, 7)):
        source, target = (device.empty(max(1, size // 8), np.float32) for _ in range(2))
        device.fill_bytes(source, 1)
        timing = take_timing(CallTimer(device, partial(device.copy, target, source)), _COPIES)
        rates[size] = size / min(timing.samples)
    cached = [size for size, rate in rates.items() if rate > _FASTER_THAN_MEMORY * memory_rate]
    return [Cache("L2 cache", 2 * max(cached), max(rates.values()))] if cached else []
