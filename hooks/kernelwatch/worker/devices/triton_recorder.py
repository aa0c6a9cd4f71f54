"""Makes Triton compile and load each kernel as it would for a GPU that is not there, and run none."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import ASTSource, CompiledKernel

from kernelwatch.model import architectures
from kernelwatch.model.compiled import Assembly, Recording, numbered
from kernelwatch.model.errors import Skip
from kernelwatch.worker.devices.torch_stub import (
    CLOCK_KHZ,
    GPU,
    MEMORY_BUS_BITS,
    MEMORY_CLOCK_KHZ,
    refuse_to_time,
)


class TritonRecorder:
    """Acts as Triton's driver, so Triton itself checks each kernel against the architecture's limits."""

    def __init__(self, architecture: str) -> None:
        self.utils, self._architecture, self._assembling = self, architecture, Lock()
        self._assemblies: dict[bytes, Assembly] = {}  # keyed by cubin
        self._configuration = ""  # the one that an autotuner is trying
        self.start(Recording())
        triton.runtime.driver.set_active(self)
        os.environ["TRITON_KEEPS_PTXAS_LOG"] = "1"  # in our cache's key, since a GPU's kernels have no log
        triton.knobs.runtime.interpret = triton.knobs.compilation.store_binary_only = False
        _wrap(CUDABackend, "make_cubin", self._assemble)
        _wrap(CompiledKernel, "_init_handles", self._load)
        _wrap(triton.JITFunction, "run", self._run)
        _wrap(triton.runtime.Autotuner, "run", self._run_every_configuration)

    def start(self, recording: Recording) -> None:
        self._recording, self._launched = recording, set[str]()

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", architectures.capability_of(self._architecture), architectures.WARP)

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return divmod(architectures.capability_of(self._architecture), 10)

    def get_active_torch_device(self) -> Any:
        return GPU

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_benchmarker(self) -> Callable[..., Any]:
        return refuse_to_time

    get_empty_cache_for_benchmark = refuse_to_time

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {
            "max_shared_mem": architectures.most_shared_bytes(self._architecture),
            "max_num_regs": architectures.REGISTERS,
            "multiprocessor_count": architectures.MULTIPROCESSORS,
            "warpSize": architectures.WARP,
            "sm_clock_rate": CLOCK_KHZ,
            "mem_clock_rate": MEMORY_CLOCK_KHZ,
            "mem_bus_width": MEMORY_BUS_BITS,
        }

    def load_binary(self, name: str, cubin: bytes, *_: object) -> tuple[object, Assembly, int, int, int]:
        """A module, a function, its registers, its words of local memory, and its largest block."""
        assembly = self._assemblies[cubin]
        registers, local_bytes = (
            max(map(int, re.findall(pattern, assembly.log)), default=0)
            for pattern in (r"Used (\d+) registers", r"(\d+) bytes stack frame")
        )
        threads = min(architectures.MOST_THREADS, architectures.most_warps(registers) * architectures.WARP)
        return name, assembly, registers, local_bytes // 4, threads

    def unload_module(self, module: object) -> None:
        pass

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        def launch(x: int, y: int, z: int, stream: int, assembly: Assembly, *_: object) -> None:
            self._recording.error = None  # the code has gone on to a kernel that does compile
            if metadata.hash not in self._launched:
                self._launched.add(metadata.hash)
                kept = self._recording.assemblies
                name = numbered(source.name + self._configuration, {each for each, _ in kept})
                kept[name, self._architecture] = assembly
                specialisation = _specialisation_of(source, metadata)
                self._recording.specialisations[f"{name} for {self._architecture}"] = specialisation

        return launch

    def _assemble(self, make_cubin: Any, backend: Any, ptx: str, metadata: Any, *more: object) -> Any:
        """Wraps `make_cubin` to save ptxas's log, which Triton deletes, in the kernel's cached metadata."""
        with (
            self._assembling,
            patch.object(subprocess, "run", partial(_keeping_log, subprocess.run, metadata)),
        ):
            cubin = make_cubin(backend, ptx, metadata, *more)
        if "Compiling entry function" not in metadata.get("ptxas_log", ""):
            raise Skip(f"Triton {triton.__version__} gives no log of ptxas")
        return cubin

    def _load(self, load: Any, kernel: Any) -> None:
        facts = kernel.metadata
        self._assemblies[kernel.kernel] = Assembly(kernel.asm["ptx"], facts.ptxas_log, facts.shared)
        with self._noting_errors_of(kernel.name):
            load(kernel)

    def _run(self, run: Any, function: Any, /, *args: object, **kwargs: object) -> Any:
        with self._noting_errors_of(function.__name__):
            return run(function, *args, **kwargs)

    @contextmanager
    def _noting_errors_of(self, name: str) -> Iterator[None]:
        try:
            yield
        except Skip:
            raise
        except Exception as error:
            self._recording.error = f"{name}{self._configuration}: {_gist_of(error)}"
            raise

    def _run_every_configuration(self, run: Any, tuner: Any, /, *args: object, **kwargs: object) -> Any:
        """Compiles every configuration, since the winner is unknown. No tuning choice is read or stored.

        The call itself is then made with the first that works, as if the autotuner had no other.
        """
        if len(configs := tuner.configs) == 1:
            return run(tuner, *args, **kwargs)
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        candidates = list(tuner.prune_configs(kwargs))
        chosen = candidates[0]
        if len(candidates) > 1:
            working = [each for each in candidates if self._works(tuner, each, args, kwargs)]
            chosen = (working or candidates)[0]
            tuner.pre_hook({**tuner.nargs, **kwargs, **chosen.all_kwargs()}, reset_only=True)
        tuner.configs = [chosen]
        try:
            with self._trying(chosen):
                return run(tuner, *args, **kwargs)
        finally:
            tuner.configs = configs

    def _works(self, tuner: Any, config: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
        """Whether a configuration launches. Triton's `_bench` runs hooks, and decides what is fatal."""
        tuner.do_bench = lambda launch, **_: launch()
        try:
            with self._trying(config):
                has_failed = tuner._bench(*args, config=config, **kwargs) is not None
        finally:
            tuner.do_bench = refuse_to_time
        if has_failed and self._recording.error:
            name, _, reason = self._recording.error.partition("): ")
            self._recording.passed_over[f"{name}) for {self._architecture}"] = reason
        return not has_failed

    @contextmanager
    def _trying(self, config: Any) -> Iterator[None]:
        values = [
            f"{key}={each}" for key, each in config.all_kwargs().items() if (key, each) != ("num_ctas", 1)
        ]
        outer, self._configuration = self._configuration, f"({', '.join(values)})"
        try:
            yield
        finally:
            self._configuration = outer


def _specialisation_of(source: Any, metadata: Any) -> frozenset[str]:
    """The options, types, constants and alignments that tell one kernel's compilations apart."""
    items = [(name, getattr(metadata, name)) for name in ("num_warps", "num_stages", "num_ctas", "maxnreg")]
    if isinstance(source, ASTSource):
        items += source.signature.items()
        for (place, *within), value in (*source.constants.items(), *source.attrs.items()):
            items.append((source.fn.arg_names[place] + "".join(f"[{each}]" for each in within), value))
    return frozenset(f"{name}={value}" for name, value in items)


def _keeping_log(run: Any, metadata: Any, *args: object, **kwargs: Any) -> Any:
    done = run(*args, **kwargs)
    if log := getattr(kwargs.get("stderr"), "name", None):
        metadata["ptxas_log"] = Path(log).read_text(errors="replace")
    return done


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a method with `wrapper`, which gets the original method ahead of its arguments."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def _gist_of(error: BaseException) -> str:
    """The root cause in one line. Triton quotes the source first, and chains errors of called functions."""
    while error.__cause__:
        error = error.__cause__
    message = error.error_message if isinstance(error, triton.CompilationError) else error
    lines = str(message or "").strip().splitlines() or [type(error).__name__]
    of_ptxas = (match[1] for line in lines if (match := re.match(r"ptxas.*?\b(?:error|fatal) *: (.*)", line)))
    return next((f"ptxas: {each}" for each in of_ptxas), lines[-1])
