"""Keeping the C++ libraries that Inductor builds, while each process has an Inductor folder of its own.

That folder cannot be shared. It holds tuners' choices, its libraries are written in place under a lock, and
their key leaves out the headers, the compiler's version and what `-march=native` means.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.worker.compile_caches.cxx_key import key_of
from kernelwatch.worker.compile_caches.machine_code import CacheEntry
from kernelwatch.worker.compile_caches.tuning import claim

_FOLDER = "TORCHINDUCTOR_CACHE_DIR"

_put_off: dict[str, Callable[[], str]] = {}  # for each header, the deferred call that precompiles a copy


def guard_folder(utilities: Any) -> None:
    """Wraps `cache_dir`, which Inductor, AOTAutograd and Dynamo all call, to give this process's folder."""
    with suppress(AttributeError):
        utilities.cache_dir = partial(_claimed, utilities.cache_dir)


def _claimed(cache_dir: Callable[[], str]) -> str:
    claim(_FOLDER)
    claim("TRITON_CACHE_DIR")  # before Inductor hands it to its compiling processes
    return cache_dir()


def keep_libraries(codecache: Any) -> None:
    """Patches Inductor's C++ builds to use our cache. Older versions of PyTorch lack some of these names."""
    claim(_FOLDER)
    with suppress(AttributeError):  # a fork would otherwise share its parent's timings
        os.register_at_fork(after_in_child=codecache.CacheBase.get_local_cache_path.cache_clear)
    with suppress(AttributeError):
        build = codecache.CppBuilder.build
        codecache.CppBuilder.build = lambda builder: _build(build, builder)
        codecache._precompile_header = partial(_put_off_header, codecache, codecache._precompile_header)


def _build(build: Callable[[Any], Any], builder: Any) -> Any:
    command, target = shlex.split(builder.get_command_line()), Path(builder.get_target_file_path())
    entry = None
    if claim(_FOLDER) and target.suffix in (".so", ".o") and os.environ[_FOLDER] in str(target):
        key = key_of(command, target, os.environ[_FOLDER])
        entry = key and CacheEntry(key)
    if entry and (files := entry.fetch()):
        target.write_bytes(files["output"])
        return None
    for header in _put_off.keys() & command:
        _precompile(header)
    result = build(builder)
    if entry:
        entry.keep({"output": target.read_bytes()})
    return result


def _put_off_header(codecache: Any, precompile: Any, header: str, command: str, **options: Any) -> str:
    """Defers precompiling a header, which takes seconds and is wasted if every library is a cache hit."""
    if not claim(_FOLDER):
        return str(precompile(header, command, **options))
    path: str = codecache.write(f"#include <{header}>\n", "h", extra=command)[1]
    settings = copy_context()  # holds Inductor's settings, since it builds in other threads
    _put_off[path] = lambda: settings.copy().run(precompile, header, command, **options)
    return path


def _precompile(header: str) -> None:
    copy = _put_off[header]()
    for suffix in (".gch", ".pch"):
        if Path(copy + suffix).exists():
            with suppress(FileExistsError):
                Path(header + suffix).symlink_to(copy + suffix)
