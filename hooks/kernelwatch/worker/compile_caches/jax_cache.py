"""JAX's cache of executables. Only the CPU's are kept, since a GPU's hold XLA's tuning."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from kernelwatch.worker.compile_caches.tuning import drop_xlas_files

_is_keeping = False


@contextmanager
def keeping_executables(is_wanted: bool) -> Iterator[None]:
    """Caches executables within the block. Outside it, as by JAX's default, a call compiles in full."""
    global _is_keeping
    _is_keeping = is_wanted
    try:
        yield
    finally:
        _is_keeping = False


def adapt(compilation_cache: Any) -> None:
    """Replaces JAX's cache with ours, even if the measured code enables JAX's and names a folder."""
    drop_xlas_files()
    compilation_cache.is_persistent_cache_enabled = lambda: False  # it would name a folder for XLA's tuning
    compilation_cache.is_cache_used = _is_kept
    compilation_cache._get_cache = lambda backend=None: _Executables() if _is_kept(backend) else None


def _is_kept(backend: Any) -> bool:
    return _is_keeping and getattr(backend, "platform", None) == "cpu"


class _Executables:
    """Our store for JAX. Its key covers the traced program, options, XLA's flags and jaxlib's version."""

    def get(self, key: str) -> bytes | None:
        return _entry_for(key).fetch().get("executable")  # type: ignore[no-any-return]

    def put(self, key: str, value: bytes) -> None:
        _entry_for(key).keep({"executable": value})


def _entry_for(key: str) -> Any:
    from kernelwatch.worker.compile_caches.machine_code import CacheEntry

    # XLA splits a loop by the number of threads.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    variables = sorted(each for each in os.environ.items() if re.match("XLA_|TF_|(PJRT_)?NPROC", each[0]))
    return CacheEntry([key, cores, variables, _processor_and_xla()])


@cache
def _processor_and_xla() -> list[object]:
    """Identifies the CPU, and jaxlib by its files, since two builds may have the same version."""
    import jaxlib

    from kernelwatch.worker.compile_caches.cxx_key import listing_of

    identity: list[object] = [platform.machine(), listing_of(jaxlib.__path__[0], is_deep=False)]
    with suppress(OSError):
        first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
        identity += re.findall(r"^(?:model|flags|Features|CPU part).*", first, re.M)
    return identity
