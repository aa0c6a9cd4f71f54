"""Triton's cache manager: compiled kernels are kept by their IR, and an autotuner's timings are not kept.

Triton's own key misses a constant that is read as `module.NAME`, a default argument, and whatever a
`constexpr_function` reads. All of those are in the IR, which takes little time to make.
"""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import triton
from triton.runtime.cache import FileCacheManager

from kernelwatch.worker.compile_caches.machine_code import CacheEntry
from kernelwatch.worker.compile_caches.tuning import claim

_FOLDER, _TIMINGS = "TRITON_CACHE_DIR", ".autotune.json"
# Triton's own C modules, which it keys by their source.
_DRIVER_MODULE = re.compile(r"(cuda_utils|hip_utils|__triton_launcher)\..*so")
_READ_BY_THE_COMPILER = re.compile(
    r"(?!TRITON_(CACHE_\w+|HOME|PRINT_AUTOTUNING)$)(TRITON|LLVM|MLIR|PTXAS|NVPTX|AMDGCN|DISABLE|USE_IR)_.*"
)


class KeptKernels(FileCacheManager):  # type: ignore[misc]
    """A cache hit is copied into the process's own Triton folder, where Inductor also looks for it."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self._kernel: CacheEntry | None = None
        self._keeps = not (override or dump) and claim(_FOLDER)
        if self._keeps:  # not the base's constructor, where a folder in `triton.knobs` overrides the variable
            self.key, self.cache_dir = key, f"{os.environ[_FOLDER]}/{key}"
            self.lock_path = f"{self.cache_dir}/lock"
            Path(self.cache_dir).mkdir(parents=True, exist_ok=True)
        else:
            super().__init__(key, override, dump)

    def get_file(self, filename: str) -> str | None:
        if filename.endswith(_TIMINGS):
            return None
        if not self.has_file(filename) and (entry := self._driver_module(filename)):
            self._copy_from(entry)
        return super().get_file(filename)  # type: ignore[no-any-return]

    def put(self, data: Any, filename: str, binary: bool = True) -> str:
        if filename.endswith(_TIMINGS):
            return os.devnull
        if entry := self._driver_module(filename):
            entry.keep({filename: data})
        return str(super().put(data, filename, binary))

    def get_group(self, filename: str) -> Mapping[str, str] | None:
        group: Mapping[str, str] | None = super().get_group(filename)
        if group or not self._keeps or _is_set("ALWAYS_COMPILE", "KERNEL_OVERRIDE"):
            return group
        # A manager is told nothing but Triton's key. The caller, `triton.compile`, has the kernel.
        self._kernel = self._entry_for(sys._getframe(1).f_locals)
        if group := self._copy_from(self._kernel):
            super().put_group(filename, group)
        return group or None

    def put_group(self, filename: str, group: Mapping[str, str]) -> Any:
        if self._kernel:
            self._kernel.keep({name: Path(path).read_bytes() for name, path in group.items()})
        return super().put_group(filename, group)

    def _copy_from(self, entry: CacheEntry) -> dict[str, str]:
        return {name: FileCacheManager.put(self, content, name) for name, content in entry.fetch().items()}

    def _driver_module(self, filename: str) -> CacheEntry | None:
        if not (_DRIVER_MODULE.fullmatch(filename) and self._keeps):
            return None
        return CacheEntry(
            [self.key, filename, triton.__file__, triton.__version__, sys.version, os.getenv("CC")]
        )

    def _entry_for(self, compiling: Mapping[str, Any]) -> CacheEntry:
        """The kernel's entry, by its IR and Triton's key (Triton's files, options, GPU, ptxas, libraries)."""
        try:
            ir = _first_ir(compiling)
        except Exception:  # an unknown Triton, or a faulty kernel, which Triton is about to report
            return CacheEntry(self.key, is_complete=False)
        variables = sorted(each for each in os.environ.items() if _READ_BY_THE_COMPILER.fullmatch(each[0]))
        return CacheEntry([self.key, ir, variables], is_complete=_has_stock_stages(compiling))


def _is_set(*switches: str) -> bool:
    """Whether any of these `TRITON_` variables is on. Triton also exports a knob that is set in code."""
    return any(os.environ.get(f"TRITON_{each}", "").lower() in ("1", "true", "on") for each in switches)


def _first_ir(compiling: Mapping[str, Any]) -> str:
    """The kernel's first IR, without source locations, so that two checkouts share a cache entry."""
    from triton._C.libtriton import ir

    source, backend, context = compiling["src"], compiling["backend"], ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    known = {**compiling, "context": context, "module_map": backend.get_module_map()}
    known["codegen_fns"] = _call(backend.get_codegen_implementation, known)
    module = _call(source.make_ir, known)
    return str(getattr(module, "str_nodebug", module.str)())


def _call(function: Any, known: Mapping[str, Any]) -> Any:
    """Calls `function` with its arguments from `known`, since its signature varies with Triton's version."""
    return function(*(known[name] for name in inspect.signature(function).parameters))


def _has_stock_stages(compiling: Mapping[str, Any]) -> bool:
    """Whether only Triton's own stages, with no hook or override, compile the IR to machine code."""
    runtime = getattr(sys.modules.get("triton.knobs"), "runtime", None)
    return not (
        getattr(runtime, "add_stages_inspection_hook", None)
        or getattr(compiling["options"], "ir_override", None)
        or not compiling["backend"].add_stages.__module__.startswith(("triton.", "nvidia", "amd"))
    )
