"""The programs that one call runs from JAX and torch.compile, read as they are, without compiling again."""

import sys
from typing import TYPE_CHECKING

from kernelwatch.model.profiles import CompiledPrograms
from kernelwatch.worker.profilers import ProfiledCall, Profiler
from kernelwatch.worker.profilers.compiled_programs.dynamo import dynamo_log

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device


class Programs(Profiler):
    def __init__(self, device: "Device | None") -> None:
        super().__init__(device)
        self._dynamo_log = dynamo_log()  # before the setup, which may compile

    def profile(self, target: ProfiledCall) -> CompiledPrograms | None:
        has_jax, has_torch = sys.modules.get("jax"), sys.modules.get("torch")
        programs = CompiledPrograms()
        if has_jax:
            from kernelwatch.worker.profilers.compiled_programs.jax_programs import add_jax_programs

            add_jax_programs(programs, target)
        if has_torch:
            from kernelwatch.worker.profilers.compiled_programs.torch_graphs import add_torch_graphs

            add_torch_graphs(programs, target, self._dynamo_log)
        return programs if has_jax or has_torch else None


PROFILER = Programs
