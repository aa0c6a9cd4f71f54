"""Measuring a device's ceilings. None of the kernels under test takes part."""

import math
import platform
import re
from functools import partial
from pathlib import Path

import numpy as np

from kernelwatch.model.ceilings import CACHES_TO_MISS, MEMORY, Ceilings
from kernelwatch.model.plan import Sampling
from kernelwatch.worker.devices.cpu import CpuDevice
from kernelwatch.worker.devices.device import Device, Launch
from kernelwatch.worker.timers.cache_levels import measure_caches
from kernelwatch.worker.timers.pinning import Pinning
from kernelwatch.worker.timers.sampler import take_timing
from kernelwatch.worker.timers.timer import CallTimer

_SAMPLING = Sampling(warmup=1, iters=8, warmup_seconds=0, block_seconds=0.5)
# A busy sibling hyperthread halves a core's arithmetic rate, which can last for a second.
_LONG_SAMPLING = Sampling(warmup=1, iters=100, warmup_seconds=0, block_seconds=1.0)
# For products so short that some run between a busy neighbour's interruptions, as a short kernel's calls do.
_SHORT_SAMPLING = Sampling(warmup=1, iters=None, warmup_seconds=0, block_seconds=0.15, number=1)
_SHORT_ORDERS = (256, 384)  # matrix orders for two cores, scaled for other counts
_NATIVE_HALVES = {"float16": "avx512_fp16|amx_fp16", "bfloat16": "avx512_bf16|amx_bf16"}
_GPU_ARRAY_BYTES = 2**30  # long enough that a copy's start and end do not count
_FMA_CHAINS, _FMA_STEPS, _FMA_GROUP = 16, 2048, 64
_FMA_SOURCE = """
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
__kernel void chains(__global REAL *out, REAL factor) {
    REAL x[CHAINS], sum = 0;
    for (int chain = 0; chain < CHAINS; chain++) x[chain] = get_global_id(0) + chain;
    #pragma unroll 8
    for (int step = 0; step < STEPS; step++)
        #pragma unroll
        for (int chain = 0; chain < CHAINS; chain++) x[chain] = fma(x[chain], factor, factor);
    for (int chain = 0; chain < CHAINS; chain++) sum += x[chain];
    out[get_global_id(0)] = sum;
}
"""


def measure_ceilings(device: Device, host_bytes: int | None) -> Ceilings:
    rate = _matmul_rate if device.xp else _fma_rate
    dtypes = ["float32", "float64", "float16"] if device.kind == "cuda" else ["float32", "float64"]
    flops = {dtype: rate(device, dtype) for dtype in dtypes if not device.lacks(dtype)}
    if not device.is_gpu:
        flops |= dict.fromkeys(_computed_in_float32(), flops["float32"])
    bandwidth = _bandwidth(device, host_bytes)
    return Ceilings(bandwidth, flops, measure_caches(device, bandwidth)).at_least(MEMORY, "", bandwidth)


def _computed_in_float32() -> list[str]:
    """The 16-bit formats for which this processor is known to have no arithmetic."""
    listing = Path("/proc/cpuinfo")
    if platform.machine() != "x86_64" or not listing.exists():
        return []
    return [dtype for dtype, flags in _NATIVE_HALVES.items() if not re.search(flags, listing.read_text())]


def _bandwidth(device: Device, host_bytes: int | None) -> float:
    """Bytes read plus bytes written by a large copy; on a CPU, the best of three such streams."""
    wanted = _GPU_ARRAY_BYTES if device.is_gpu else CACHES_TO_MISS * device.description.cache_bytes
    affordable = (device.free_bytes() or host_bytes or math.inf) / 4
    words = int(min(wanted, affordable, device.largest_array_bytes() or math.inf)) // 4
    source, target = device.empty(words, np.float32), device.empty(words, np.float32)
    device.fill_bytes(source, 1)
    if not isinstance(device, CpuDevice):
        return 8 * words / _best_seconds(device, partial(device.copy, target, source))
    copy = _best_seconds(device, partial(device.on_every_thread, np.copyto, target, source))
    read = _best_seconds(device, partial(device.on_every_thread, np.max, source))
    # A copy also reads each line that it writes, uncounted. An update in place moves only what is counted.
    update = _best_seconds(device, partial(device.on_every_thread, np.negative, source, source))
    return max(8 * words / min(copy, update), 4 * words / read)


def _matmul_rate(device: Device, dtype: str) -> float:
    if device.is_gpu:
        return _product_rate(device, dtype, 4096, _LONG_SAMPLING)
    growth = device.compute_units ** (1 / 3)
    samplings = {32 * round(order * growth / 40): _SHORT_SAMPLING for order in _SHORT_ORDERS}
    samplings[512 * round(2 * growth)] = _LONG_SAMPLING
    return max(_product_rate(device, dtype, order, sampling) for order, sampling in samplings.items())


def _product_rate(device: Device, dtype: str, order: int, sampling: Sampling) -> float:
    matrix = device.upload(np.random.default_rng(0).random((order, order)).astype(dtype))
    other, product = device.empty(matrix.shape, dtype), device.empty(matrix.shape, dtype)
    device.copy(other, matrix)
    multiply, pinning = partial(device.xp.matmul, matrix, other, out=product), Pinning()
    try:
        if not device.is_gpu:
            pinning.pin(multiply)
        return float(2 * order**3 / _best_seconds(device, multiply, sampling))
    finally:
        pinning.release()


def _fma_rate(device: Device, dtype: str) -> float:
    """OpenCL has no BLAS of its own, so independent chains of multiply-adds are timed."""
    real = {"float32": "float", "float64": "double"}[dtype]
    options = [f"-DREAL={real}", f"-DCHAINS={_FMA_CHAINS}", f"-DSTEPS={_FMA_STEPS}"]
    groups = 128 * device.compute_units
    arguments = (device.empty(groups * _FMA_GROUP, dtype), np.dtype(dtype).type(0.5))
    launch = device.launcher(
        device.build(_FMA_SOURCE, options), "chains", (groups,), (_FMA_GROUP,), arguments
    )
    return 2 * _FMA_CHAINS * _FMA_STEPS * groups * _FMA_GROUP / _best_seconds(device, launch)


def _best_seconds(device: Device, launch: Launch, sampling: Sampling = _SAMPLING) -> float:
    return min(take_timing(CallTimer(device, launch), sampling).samples)
