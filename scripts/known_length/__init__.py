"""Kernels that watch a clock until a given time has passed. The size is that time in microseconds."""

import time
from typing import Any

import numpy as np

from kernelwatch import Benchmark, Cost

_CUDA = r"""
extern "C" __global__ void wait(unsigned long long *out, unsigned long long ticks) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ticks);
    out[0] = 1;
}
"""
# OpenCL C has no clock. PoCL's compiler is Clang, which can read the processor's cycle counter.
_OPENCL = """
__kernel void wait(__global ulong *out, ulong ticks) {
    ulong start = __builtin_readcyclecounter();
    while ((ulong)__builtin_readcyclecounter() - start < ticks);
    out[0] = 1;
}
__kernel void now(__global ulong *out) { out[0] = __builtin_readcyclecounter(); }
"""


class KnownLength(Benchmark):
    params = (
        ["cpu/python", "opencl/kernel", "cuda/kernel"],
        ["uint64"],
        ["20", "200", "1000", "10000", "100000"],
    )
    version = "1"

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        self.out = self.output("out", 1)
        self.seconds = self.shape[0] * 1e-6
        if self.device.kind == "cpu":
            self.launch: Any = self._wait_on_host
            return
        if self.device.kind == "opencl" and self.device.is_gpu:
            raise NotImplementedError("an OpenCL GPU has no portable clock")
        program = self.device.build(_CUDA if self.device.is_gpu else _OPENCL)
        ticks = self.seconds * (1e9 if self.device.is_gpu else self._cycles_per_second(program))
        self.launch = self.device.launcher(program, "wait", (1,), (1,), (self.out, np.uint64(ticks)))

    def time_known_length(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self) -> dict[str, int]:
        return {"out": 1}

    def cost(self) -> Cost:
        return Cost(flops=0, bytes=8)

    def _wait_on_host(self) -> None:
        end = time.perf_counter() + self.seconds
        self.out[0] = 1
        while time.perf_counter() < end:
            pass

    def _cycles_per_second(self, program: Any) -> float:
        launch, stamps = self.device.launcher(program, "now", (1,), (1,), (self.out,)), []
        for _ in range(2):
            time.sleep(0.5)
            launch()
            self.device.sync()
            stamps.append((time.perf_counter(), int(self.device.read(self.out)[0])))
        return (stamps[1][1] - stamps[0][1]) / (stamps[1][0] - stamps[0][0])
