"""The timing class behind every entry of an OpenCL suite."""

import math
import time
from collections.abc import Collection, Mapping
from operator import floordiv
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.errors import Skip
from kernelwatch.model.measurements import Cost
from kernelwatch.model.probes import VALUES
from kernelwatch.suites.opencl.expansion import LaunchSpec
from kernelwatch.suites.opencl.format import Argument
from kernelwatch.worker.arrays.dtypes import same_bits
from kernelwatch.worker.base_class.benchmark import Benchmark
from kernelwatch.worker.sources.yaml_suites.opencl_check import KernelCheck
from kernelwatch.worker.sources.yaml_suites.opencl_subject import KernelSubject
from kernelwatch.worker.sources.yaml_suites.opencl_values import draw, varied


class OpenClKernel(Benchmark):
    specs: Mapping[str, LaunchSpec]
    tags = ("opencl",)
    shares_process = True
    probes = (VALUES,)  # its file fixes its sizes
    _check_type = KernelCheck
    _subject_type = KernelSubject

    def setup(self, device: str, dtype: str, size: str) -> None:
        self.spec = self.specs[size]
        super().setup(device, dtype, size)
        from kernelwatch.worker.sources.yaml_suites.opencl_program import Program

        self._program = Program(self.spec, self.device)
        self._skip_unless_the_device_allows_it()
        self._calls_a_sample = self.spec.suite.timer.repeat
        self._fewest_warmups = self.spec.suite.timer.warmup
        self.values: dict[int, NDArray[Any]] = {}  # by position
        self._buffers: dict[int, Any] = {}
        self._pristine: dict[int, Any] | None = None
        self.load(generation=0, constant=range(len(self.spec.kernel.args)))
        self._operands.overhead.host_bytes += sum(each.nbytes for each in self.values.values())

    def time_forward(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def cost(self) -> Cost:
        kernel = self.spec.kernel
        arrays = sum(map(_bytes_of, kernel.args))
        return Cost(flops=kernel.flops, bytes=kernel.bytes, memory=2 * arrays)

    def load(self, generation: int, constant: Collection[int]) -> None:
        self.bind(self.drawn(generation, constant))

    def drawn(self, generation: int, constant: Collection[int]) -> dict[int, NDArray[Any]]:
        """Draws every argument. Constants are varied, except at the positions in `constant`."""
        started, values = time.perf_counter(), {}
        for position, argument in enumerate(self.spec.kernel.args):
            if argument.type != "local":
                rng = np.random.default_rng([self.spec.suite.seed, position, generation])
                values[position] = (draw if position in constant else varied)(argument, rng)
                values[position].flags.writeable = False
        self._operands.overhead.seconds += time.perf_counter() - started
        return values

    def bind(self, values: Mapping[int, NDArray[Any]]) -> None:
        """Uploads the arguments, and makes `launch` use them."""
        import pyopencl as cl

        started, spec, self.values = time.perf_counter(), self.spec, dict(values)
        bound: list[Any] = []
        for position, argument in enumerate(spec.kernel.args):
            if argument.type == "local":
                bound.append(cl.LocalMemory(self._local_bytes(argument)))
            else:
                bound.append(self._upload(position) if argument.type == "array" else values[position][()])
        local = spec.local_size or ()
        groups = list(map(floordiv, spec.global_size, local)) if local else spec.global_size
        self.launch = self.device.launcher(self._program.built, spec.function, groups, local, bound)
        self._operands.overhead.seconds += time.perf_counter() - started

    def read(self) -> dict[int, NDArray[Any]]:
        return {at: self.device.read(buffer) for at, buffer in self._buffers.items()}

    def changed(self, results: Mapping[int, NDArray[Any]]) -> set[int]:
        return {at for at, each in results.items() if not same_bits(each, self.values[at])}

    def restore_before_samples(self, positions: Collection[int]) -> None:
        self._pristine = {at: self.device.upload(self.values[at]) for at in positions}

    def restore(self) -> None:
        for position, pristine in (self._pristine or {}).items():
            self.device.copy(self._buffers[position], pristine)

    def _preparations(self) -> list[Any]:
        if self._pristine is None:  # no check has shown which arrays the kernel writes
            self.launch()
            self.restore_before_samples(self.changed(self.read()))
        return [self.restore]

    def _upload(self, position: int) -> Any:
        host, name = self.values[position], self.spec.labels[position]
        if position not in self._buffers:  # the file does not say which arrays are only read
            self._buffers[position] = self._operands.allocate(name, host.shape, host.dtype, is_written=True)
        started = time.perf_counter()
        self.device.write(self._buffers[position], host)
        self.device.sync()
        self._operands.transfer_seconds += time.perf_counter() - started
        return self._buffers[position]

    def _local_bytes(self, argument: Argument) -> int:
        return math.prod(argument.shape or self.spec.local_size or ()) * argument.element.itemsize

    def _skip_unless_the_device_allows_it(self) -> None:
        import pyopencl as cl

        kernel, arguments, local = self._program.kernel, self.spec.kernel.args, self.spec.local_size or ()
        hardware = kernel.context.devices[0]
        most_items = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, hardware)
        along_axes = zip(local, hardware.max_work_item_sizes, strict=False)
        shared = sum(self._local_bytes(each) for each in arguments if each.type == "local")
        demands = [
            ("work items a group", math.prod(local), most_items),
            *(("work items along one axis", *pair) for pair in along_axes),
            ("bytes of local memory", shared, hardware.local_mem_size),
            ("bytes in one array", max(map(_bytes_of, arguments), default=0), hardware.max_mem_alloc_size),
        ]
        for what, needed, allowed in demands:
            if needed > allowed:
                raise Skip(f"needs {needed:,} {what}; the device allows {allowed:,}")


def _bytes_of(argument: Argument) -> int:
    return math.prod(argument.extents) * argument.element.itemsize
